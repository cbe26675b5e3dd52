-- Removes the events that were delivered, and gives the others their next time. With no wait, one is exhausted.
with outcome as (select * from unnest($id, $claim, $error, $wait) outcome (id, claim, error, wait)),
     delivered as (delete from bustia.outbox event using outcome
                   where event.id = outcome.id and event.claim = outcome.claim and error is null),
     failed as (update bustia.outbox event
                set claim = null, last_error = error, next_attempt_at = now() + make_interval(secs => wait)
                from outcome where event.id = outcome.id and event.claim = outcome.claim and error is not null
                returning event.id, destination, order_key, next_attempt_at)
-- Those behind a failed event wait with it, so that claims need not pass over them meanwhile.
update bustia.outbox later set next_attempt_at = failed.next_attempt_at
from failed
where later.destination = failed.destination and later.order_key = failed.order_key and later.id > failed.id
  and later.next_attempt_at < failed.next_attempt_at
