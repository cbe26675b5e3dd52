-- Events that were claimed and never posted go back to the front of the queue.
update bustia.outbox event set claim = null, attempts = attempts - 1, next_attempt_at = least(created_at, now())
from unnest($id, $claim) unposted (id, claim)
where event.id = any($id) and event.id = unposted.id and event.claim = unposted.claim
