-- Keeps the earliest copy of each status of each member, and returns those that are new.
with written as (
    insert into bustia.group_status_rows as stored (wamid, member, status, occurred_at, payload)
    select * from unnest($wamid, $member, $status, $occurred_at, $payload)
    on conflict (wamid, member, status) do update set occurred_at = excluded.occurred_at, payload = excluded.payload
    where (excluded.occurred_at, excluded.payload) < (stored.occurred_at, stored.payload)
    returning wamid, member, status, xmax = 0 as is_new)
select wamid, member, status from written where is_new
