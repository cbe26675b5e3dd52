-- Adds a row for each destination that wants each event. One with no webhook takes its turn now.
-- The destinations are read once, and not for each event.
with audience as materialized (select name, types from bustia.destinations where coalesce(name = any($only), true)),
added as (
    insert into bustia.outbox (destination, event_id, type, in_bulk, order_key, received_at, stream_seq, lead_id, wamid, party,
                               mentions, payload, body, signature, is_journaled)
    select name, event_id, type, is_status,
           coalesce(lead_id::text, (select person::text from bustia.identities where key = party and is_lead order by since desc limit 1),
                    party, wamid, event_id),
           coalesce(received_at, statement_timestamp()), stream_seq, lead_id, wamid, party,
           case when mentions is not null then array(select json_array_elements_text(mentions::json)) end, payload, body, signature,
           -- Storing the webhook again may not give these: the journal gives leads back as they became, and whether a
           -- message is updated depends on the order and grouping of its copies.
           stream_seq is null or starts_with(type, 'lead.') or type = 'message.updated'
    -- Unnested side by side, the rows stream in their order and are not copied first.
    from (select unnest($event_id) as event_id, unnest($type) as type, unnest($is_status) as is_status,
                 unnest($received_at) as received_at, unnest($stream_seq) as stream_seq, unnest($lead_id) as lead_id,
                 unnest($wamid) as wamid, unnest($party) as party, unnest($mentions) as mentions, unnest($payload) as payload,
                 unnest($body) as body, unnest($signature) as signature) batch,
         lateral (select name from audience where type = any(types) offset 0) wanting
    on conflict do nothing)
select pg_notify($channel, '')
