-- Adds a row for each destination that wants each event.
with event as (select * from unnest($event_id, $type, $is_bulk, $order_key, $lead_id, $wamid, $party, $payload) with ordinality
                             batch (event_id, type, is_bulk, order_key, lead_id, wamid, party, payload, place)),
     added as (insert into bustia.outbox (destination, event_id, type, is_bulk, order_key, lead_id, wamid, party, payload)
               select name, event_id, type, is_bulk, order_key, lead_id, wamid, party, payload
               from event join bustia.destinations on type = any(types)
               order by place
               returning destination, order_key, is_bulk),
     -- A person's message must follow their statuses, so those leave the campaign's queue to go ahead of it.
     hurried as (update bustia.outbox set is_bulk = false where id = any(array(
                     select earlier.id
                     from (select distinct destination, order_key from added where not is_bulk) urgent
                     join bustia.outbox earlier using (destination, order_key)
                     where earlier.is_bulk and earlier.next_attempt_at is not null
                     for update of earlier skip locked)))
select pg_notify($channel, '')
