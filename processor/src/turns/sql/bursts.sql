-- A file is waited for until its first attempt has ended, but not for ever: copying may have been set up only in part.
select destination, lead_id, phone_number_id, array_agg(wamid) as wamids,
       case when not bool_or(awaits_file) then extract(epoch from
           least(max(noted_at) + quiet_for_ms * interval '1 ms', min(noted_at) + make_interval(secs => $longest_wait)) - now())::float8
       end as seconds_left
from bustia.turn_messages noted join bustia.destinations on name = destination,
     lateral (select lead_id, phone_number_id from bustia.messages where wamid = noted.wamid and lead_id is not null offset 0) message,
     lateral (select noted_at > now() - interval '2 minutes'
                     and exists (select from bustia.media where wamid = noted.wamid and state = 'pending' and last_error is null)
                     as awaits_file) files
group by destination, quiet_for_ms, lead_id, phone_number_id
order by seconds_left limit $limit
