-- Claims events that are due and first in their key's order.
update bustia.outbox
set claim = $claim, attempts = attempts + 1, next_attempt_at = now() + make_interval(secs => $seconds)
where id = any(array(
    select id from bustia.outbox event
    where destination = $destination and is_bulk = $is_bulk and next_attempt_at <= now()
      -- The offset keeps this a look-up for each candidate, rather than a join with the whole queue.
      and not exists (select from bustia.outbox earlier
                      where earlier.destination = event.destination and earlier.order_key = event.order_key
                        and earlier.id < event.id and earlier.next_attempt_at is not null
                      offset 0)
    order by next_attempt_at, id limit $limit
    for update skip locked))
returning id, claim, attempts, event_id, payload
