-- The links that showed when a phone came to an erased person, or left them, are gone. These take their place,
-- so that the phone's other holders stay apart.
insert into bustia.links (evidence, account, key, other, at, other_at, last_at)
select 'handed_over', '', key, key, ending, ending, ending
from unnest($key, $since, $until) held (key, since, until), unnest(array[since, until]) ending
where ending not in ($beginning, $end)
  and not exists (select from bustia.links
                  where key = held.key and evidence = 'given_up' and at = ending - make_interval(hours => $grace_hours))
on conflict do nothing
