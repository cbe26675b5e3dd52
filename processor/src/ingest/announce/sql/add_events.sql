-- Adds a row for each destination that wants each event. One with no webhook takes its turn now.
with given as (
    select *, coalesce(lead_id::text,
                       (select person::text from bustia.identities where key = party and is_lead order by since desc limit 1),
                       party, wamid, event_id) collate "C" as order_key
    from unnest($event_id, $type, $is_status, $received_at, $stream_seq, $lead_id, $wamid, $party, $mentions, $payload, $body, $signature)
         with ordinality
         batch (event_id, type, is_status, received_at, stream_seq, lead_id, wamid, party, mentions, payload, body, signature, place)),
added as (
    insert into bustia.outbox (destination, event_id, type, in_bulk, order_key, received_at, stream_seq, lead_id, wamid, party,
                               mentions, payload, body, signature, is_journaled)
    select name, event_id, type, bool_and(is_status) over (partition by name, order_key), order_key,
           coalesce(received_at, statement_timestamp()), stream_seq, lead_id, wamid, party,
           case when mentions is not null then array(select json_array_elements_text(mentions::json)) end, payload, body, signature,
           -- The journal gives leads back as they became, so storing the webhook again would show no change.
           stream_seq is null or starts_with(type, 'lead.')
    from given join bustia.destinations on type = any(types) and coalesce(name = any($only), true)
    order by place
    on conflict do nothing
    returning destination, order_key, in_bulk),
-- A person's message must follow their statuses, so those leave the campaign's queue to go ahead of it.
hurried as (
    update bustia.outbox set in_bulk = false where id = any(array(
        select id from (select distinct destination, order_key from added where not in_bulk) urgent, lateral (
            select id from bustia.outbox
            where destination = urgent.destination and order_key = urgent.order_key and next_attempt_at is not null and in_bulk
            order by sequence, received_at, stream_seq, id for update skip locked) earlier)))
select pg_notify($channel, '')
