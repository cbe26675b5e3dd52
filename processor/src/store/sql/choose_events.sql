-- The events that are due and first in their key's order, as far as the destination has room.
with room as (
    select greatest($limit - count(*), 0) as for_all, greatest($bulk_limit - count(*) filter (where in_bulk), 0) as for_bulk
    from (select in_bulk, next_attempt_at from bustia.outbox where destination = $destination and claim is not null offset 0) claimed
    where next_attempt_at > now()),
chosen as (
    select id from (values (false), (true)) lane (is_for_bulk), lateral (
        select id from bustia.outbox event
        where destination = $destination and in_bulk = is_for_bulk and next_attempt_at <= now()
          -- No earlier webhook is still to be committed, or it has been waited for long enough.
          and (stream_seq is null or stream_seq <= $first_awaited or created_at <= now() - make_interval(secs => $patience))
          and id = (select id from bustia.outbox
                    where destination = event.destination and order_key = event.order_key and next_attempt_at is not null
                    order by sequence, received_at, stream_seq, id limit 1)
        order by next_attempt_at, id
        limit (select case when is_for_bulk then least(for_all, for_bulk) else for_all end from room)
        for update skip locked) due
    limit (select for_all from room))
select id from chosen
