-- No two of the sends are to one person. Each takes the order key of that person's open sends, so that their order holds
-- however they are addressed.
with batch as (
    select request.*, previous.order_key, previous.created_at as previous_at
    from unnest($id, $digest, $lead_id, $recipient, $party, $keys, $phone_number_id, $content, $shown_content, $author,
                $is_bulk, $is_paid, $expires_at)
         request (id, digest, lead_id, recipient, party, keys, phone_number_id, content, shown_content, author,
                  is_bulk, is_paid, expires_at)
    -- The `offset 0` keeps the planner from reading all sends, latest first, in search of theirs.
    left join lateral (
        select order_key, created_at from json_array_elements_text(keys::json) theirs (key), lateral (
            select order_key, created_at from bustia.send_rows
            where order_key = key and (state = 'queued' or holds_until > now()) offset 0) still_open
        order by created_at desc limit 1) previous on true),
-- A reply cannot pass its own recipient's bulk sends, so it takes them along.
hurried as (
    update bustia.send_rows set is_bulk = false
    where id = any(array(
        select ahead.id from batch, lateral (
            select id from bustia.send_rows
            where order_key = batch.order_key and (state = 'queued' or holds_until is not null) and is_bulk and id <> batch.id
            for update skip locked) ahead
        where not batch.is_bulk)))
insert into bustia.send_rows as stored
    (id, state, request_digest, lead_id, recipient, party, order_key, phone_number_id, content, is_bulk, is_paid, expires_at,
     shown_content, author, created_at)
select id, 'queued', digest, lead_id, recipient, party, coalesce(order_key, party), phone_number_id, content::jsonb, is_bulk,
       is_paid, expires_at, shown_content::jsonb, author, greatest(clock_timestamp(), previous_at + interval '1 microsecond')
from batch
-- A send that a restore forgot gets its request back, and keeps its state.
on conflict (id) do update
set (request_digest, lead_id, recipient, party, phone_number_id, content, shown_content, author, needs_follow_up)
  = (excluded.request_digest, excluded.lead_id, excluded.recipient, excluded.party, excluded.phone_number_id, excluded.content,
     excluded.shown_content, excluded.author, true)
where stored.request_digest is null
