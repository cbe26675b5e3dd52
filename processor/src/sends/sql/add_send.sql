-- A person's sends share the key of those still open, so that their order holds however they are addressed.
-- The `offset 0` keeps the planner from reading all sends, latest first, in search of theirs.
with previous as (select order_key, created_at from unnest($keys) theirs (key), lateral (
                      select order_key, created_at from bustia.send_rows
                      where order_key = key and (state = 'queued' or holds_until > now()) offset 0) still_open
                  order by created_at desc limit 1),
     -- A reply cannot pass its own recipient's bulk sends, so it takes them along.
     hurried as (update bustia.send_rows set is_bulk = false
                 where id = any(array(select id from bustia.send_rows
                                      where not $is_bulk and order_key = (select order_key from previous)
                                        and (state = 'queued' or holds_until is not null) and is_bulk and id <> $id
                                      for update skip locked)))
insert into bustia.send_rows as stored
    (id, state, request_digest, lead_id, recipient, party, order_key, phone_number_id, content, is_bulk, is_paid, expires_at,
     shown_content, author, created_at)
values ($id, 'queued', $digest, $lead_id, $recipient, $party, coalesce((select order_key from previous), $party),
        $phone_number_id, $content::jsonb, $is_bulk, $is_paid, $expires_at, $shown_content::jsonb, $author,
        greatest(clock_timestamp(), (select created_at + interval '1 microsecond' from previous)))
-- A send that a restore forgot gets its request back, and keeps its state.
on conflict (id) do update
set (request_digest, lead_id, recipient, party, phone_number_id, content, shown_content, author, needs_follow_up)
  = (excluded.request_digest, excluded.lead_id, excluded.recipient, excluded.party, excluded.phone_number_id, excluded.content,
     excluded.shown_content, excluded.author, true)
where stored.request_digest is null
