-- What is true now of each send's recipient. The keys are in the order of reachable_as.sql.
select send.id, lead.id is not null as has_lead, lead.phone,
       array(select key from bustia.identities where person = whose.person and until = $end
             order by key like 'user:__.ENT.%', (profile ->> 'last_inbound')::bigint desc nulls last, key) as held,
       exists (select from bustia.conversations
               where lead_id = lead.id and phone_number_id = send.phone_number_id and window_closes_at > now()) as is_window_open,
       -- Most who opt out of a campaign have no lead.
       coalesce(lead.marketing_opt_out,
                (select (profile -> 'opt_out' ->> 2)::boolean from bustia.identities
                 where person = whose.person and profile -> 'opt_out' is not null
                 order by (profile -> 'opt_out' ->> 1)::bigint desc, 1 desc limit 1),
                false) as is_opted_out
from bustia.send_rows send
left join bustia.leads named on named.id = send.lead_id
left join bustia.identities holder on send.lead_id is null and holder.key = send.party and holder.until = $end and holder.person <> $erased
cross join lateral (select coalesce(named.merged_into, named.id, holder.person) as person) whose
left join bustia.leads lead on lead.id = whose.person and lead.erased_at is null
where send.id = any($id)
