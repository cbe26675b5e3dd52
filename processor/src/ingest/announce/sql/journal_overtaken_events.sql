update bustia.outbox set is_journaled = true
where id = any(array(
    select distinct on (destination, event_id) id from bustia.outbox event
    where wamid = any($wamids) and not is_journaled and body is null
      and not exists (select from bustia.outbox where is_journaled and (destination, event_id) = (event.destination, event.event_id))))
