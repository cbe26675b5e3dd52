-- The present keys of customers whose own stop still holds, and has passed the horizon since the last sweep.
select distinct theirs.key
from bustia.identities stopped
join bustia.identities theirs on theirs.person = stopped.person and theirs.until > now(),
     to_timestamp((stopped.profile -> 'opt_out' ->> 1)::bigint) stopped_at
where stopped.profile -> 'opt_out' ->> 2 = 'true' and stopped.profile -> 'opt_out' ->> 0 = 'live'
  and stopped_at < $horizon and stopped_at >= coalesce((select swept_to from bustia.installation), '-infinity')
  and not exists (select from bustia.leads where id = stopped.person and not marketing_opt_out)
