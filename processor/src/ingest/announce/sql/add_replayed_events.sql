with added as (
    insert into bustia.outbox (destination, event_id, type, in_bulk, order_key, received_at, lead_id, wamid, party, mentions,
                               payload, body, signature)
    select name, event_id, type, true, $prefix || coalesce(lead_id::text, (select person::text from bustia.identities where key = party and is_lead order by since desc limit 1),
                               party, wamid, event_id),
           coalesce(received_at, statement_timestamp()), lead_id, wamid, party,
           case when mentions is not null then array(select json_array_elements_text(mentions::json)) end, payload, body, signature
    from unnest($event_id, $type, $received_at, $lead_id, $wamid, $party, $mentions, $payload, $body, $signature) with ordinality
         batch (event_id, type, received_at, lead_id, wamid, party, mentions, payload, body, signature, place)
    join bustia.destinations on name = $destination
    order by place)
select pg_notify($channel, '')
