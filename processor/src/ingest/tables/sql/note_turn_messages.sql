with noted as (
    insert into bustia.turn_messages (destination, wamid)
    select name, wamid from bustia.destinations, unnest($wamids) named,
         lateral (select wamid from bustia.messages
                  where wamid = named and lead_id is not null and phone_number_id is not null
                    and bustia.handled_by(lead_id, phone_number_id) = 'bot' offset 0) message
    where 'turn.ready' = any(types)
    on conflict do nothing)
select pg_notify($channel, '')
