-- Those that have an event waiting, and are down or have let it wait for a while.
select name, created_at as oldest, (select count(*) from (select from bustia.outbox
            where destination = name and next_attempt_at is not null limit $counted) some_waiting) as waiting,
       (select max(last_error) from (select last_error from bustia.outbox
            where destination = name and next_attempt_at is not null order by place limit 200) first_few) as last_error
from bustia.destinations, lateral (
    select min(created_at) as created_at from (select created_at from bustia.outbox
        where destination = name and next_attempt_at is not null order by place limit 200) first_few) first
where created_at is not null and (failures > 0 or created_at < now() - interval '10 seconds')
order by name
