-- Removes the events that were delivered, and gives the others their next time. With none, one is exhausted.
with outcome as (select id, claim, error, is_excused, coalesce(early_for, now() + make_interval(secs => wait)) as retry_at
                 from unnest($id, $claim, $error, $wait, $early_for, $is_excused) outcome (id, claim, error, wait, early_for, is_excused)),
delivered as (delete from bustia.outbox event using outcome
              where event.id = any($id) and event.id = outcome.id and event.claim = outcome.claim and error is null),
failed as (update bustia.outbox event
           set claim = null, last_error = error, next_attempt_at = retry_at, attempts = attempts - is_excused::integer
           from outcome where event.id = any($id) and event.id = outcome.id and event.claim = outcome.claim and error is not null
           returning event.id, destination, order_key, next_attempt_at),
-- Those behind a failed event wait with it, so that claims need not pass over them meanwhile.
behind as (select later.id, failed.next_attempt_at from failed, lateral (
               select id from bustia.outbox
               where destination = failed.destination and order_key = failed.order_key and next_attempt_at is not null
                 and claim is null and failed.next_attempt_at - next_attempt_at > '0'
               order by sequence, received_at, stream_seq, id for update skip locked) later)
update bustia.outbox event set next_attempt_at = wait.until
from (select id, max(next_attempt_at) as until from behind group by id) wait
where event.id = any(array(select id from behind)) and event.id = wait.id
