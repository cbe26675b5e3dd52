-- Each `offset 0` keeps a look-up from becoming a scan of a table that the planner last saw empty.
with gained as (
    select person, wamid, number, type, occurred_at, received_at, is_from_customer
    from (select unnest($wamid) collate "C" as wamid, unnest($party) as party, unnest($number) collate "C" as number,
                 unnest($type) as type, unnest($occurred_at) as occurred_at, unnest($received_at) as received_at,
                 unnest($is_from_customer) as is_from_customer) batch,
         lateral (select person from bustia.identities
                  where key = party and is_lead and since < occurred_at and occurred_at <= until offset 0) holder
    union all
    select person, earlier.*
    from bustia.identities, lateral (
        select wamid, phone_number_id, coalesce(type, ''), occurred_at, coalesce(received_at, occurred_at),
               is_live and direction = 'inbound' and type is not null
        from bustia.message_rows
        where (party, occurred_at) > (key, since) and (party, occurred_at) <= (key, until) and group_id is null offset 0) earlier
    where person = any($new_leads)),
arrived as (
    select *, type not in ('edit', 'revoke', 'reaction') as is_listed,
           is_from_customer and type not in ('edit', 'revoke', 'system') as opens_window
    from gained where number is not null and occurred_at <= now() + interval '2 hours')
insert into bustia.conversations as stored (lead_id, phone_number_id, last_message_at, last_wamid, last_inbound_at, window_closes_at)
select person, number, max(occurred_at) filter (where is_listed),
       (array_agg(wamid order by occurred_at desc, received_at desc, wamid desc) filter (where is_listed))[1],
       max(occurred_at) filter (where opens_window), max(occurred_at) filter (where opens_window) + interval '24 hours'
from arrived where is_listed or opens_window group by person, number
on conflict (lead_id, phone_number_id) do update
set last_message_at = greatest(stored.last_message_at, excluded.last_message_at),
    last_inbound_at = greatest(stored.last_inbound_at, excluded.last_inbound_at),
    window_closes_at = greatest(stored.window_closes_at, excluded.window_closes_at),
    last_wamid = case
        -- Meta's times are whole seconds, so ties are common.
        when excluded.last_message_at = stored.last_message_at then (
            select wamid from unnest(array[stored.last_wamid, excluded.last_wamid]) tied (id),
                 lateral (select wamid, received_at, occurred_at from bustia.message_rows where wamid = id offset 0) message
            order by coalesce(received_at, occurred_at) desc, wamid desc limit 1)
        when excluded.last_message_at > coalesce(stored.last_message_at, '-infinity') then excluded.last_wamid
        else stored.last_wamid end
