-- The person who holds each key now. A number that was given up still means its last holder until another has a lead.
select holder.* from unnest($keys) named, lateral (
    select key, person from bustia.identities held
    where key = named and person <> $erased
      and (until = $end or exists (select from bustia.links
                                   where key = held.key and evidence = 'given_up' and at = until - make_interval(hours => $grace_hours)))
    order by is_lead desc, since desc limit 1) holder
