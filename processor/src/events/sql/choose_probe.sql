-- One event with which to try a destination that is down. An event can fail for its own reasons, so the newest
-- that is due goes first, then the oldest. With none due, one is tried early if that is allowed.
select id, 0 as bytes from (
    (select 1 as rank, id, order_key, stream_seq, created_at from bustia.outbox
     where destination = $destination and not in_bulk and next_attempt_at <= now() and sequence is null
     order by next_attempt_at desc, id desc limit 1)
    union all
    select 2, id, order_key, stream_seq, created_at from (values (false), (true)) lane (is_for_bulk), lateral (
        select id, order_key, stream_seq, created_at from bustia.outbox
        where destination = $destination and in_bulk = is_for_bulk and next_attempt_at <= now()
        order by next_attempt_at, id limit $candidates) oldest
    union all
    select 3, id, order_key, stream_seq, created_at from (values (false), (true)) lane (is_for_bulk), lateral (
        select id, order_key, stream_seq, created_at from bustia.outbox
        where $may_be_early and destination = $destination and in_bulk = is_for_bulk and next_attempt_at > now() and claim is null
        order by next_attempt_at, id limit $candidates) soonest
) event
where id = (select id from bustia.outbox
            where destination = $destination and order_key = event.order_key and next_attempt_at is not null
            order by sequence, received_at, stream_seq, id limit 1)
  and (stream_seq is null or stream_seq <= $first_awaited or created_at <= now() - make_interval(secs => $patience))
order by rank limit 1
