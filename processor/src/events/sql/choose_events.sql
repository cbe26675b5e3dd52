-- The statuses, or the other events, that are due and first in their key's order.
select id, octet_length(payload) + coalesce(octet_length(body), 0) as bytes from bustia.outbox event
where destination = $destination and in_bulk = $in_bulk and next_attempt_at <= now()
  -- No earlier webhook is still to be committed, or it has been waited for long enough.
  and (stream_seq is null or stream_seq <= $first_awaited or created_at <= now() - make_interval(secs => $patience))
  and id = (select id from bustia.outbox
            where destination = event.destination and order_key = event.order_key and next_attempt_at is not null
            order by sequence, received_at, stream_seq, id limit 1)
order by next_attempt_at, id limit $limit
for update skip locked
