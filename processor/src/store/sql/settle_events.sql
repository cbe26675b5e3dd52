-- Removes the events that were delivered, and gives the others their next time. With none, one is exhausted.
with outcome as (select id, claim, error, is_excused, coalesce(early_for, now() + make_interval(secs => wait)) as retry_at
                 from unnest($id, $claim, $error, $wait, $early_for, $is_excused) outcome (id, claim, error, wait, early_for, is_excused)),
delivered as (delete from bustia.outbox event using outcome
              where event.id = outcome.id and event.claim = outcome.claim and error is null),
failed as (update bustia.outbox event
           set claim = null, last_error = error, next_attempt_at = retry_at, attempts = attempts - is_excused::integer
           from outcome where event.id = outcome.id and event.claim = outcome.claim and error is not null
           returning event.id, destination, order_key, next_attempt_at)
-- Those behind a failed event wait with it, so that claims need not pass over them meanwhile.
update bustia.outbox set next_attempt_at = behind.next_attempt_at
from (select later.id, failed.next_attempt_at
      from failed join bustia.outbox later using (destination, order_key)
      where later.claim is null and later.next_attempt_at < failed.next_attempt_at
      for update of later skip locked) behind
where outbox.id = behind.id
