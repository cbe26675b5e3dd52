-- Begins an attempt on each chosen event. No two are one person's, so they can share a sequence. That is never
-- less than the time in microseconds, and so still rises after a restore.
with counter as (
    update bustia.destinations
    set last_sequence = greatest(last_sequence + 1, (extract(epoch from clock_timestamp()) * 1000000)::bigint), tried_at = now()
    where name = $destination returning last_sequence),
chosen as (select id, nullif(greatest(next_attempt_at, now()), now()) as early_for from bustia.outbox where id = any($ids))
update bustia.outbox event
set claim = $claim, slots = $slots, attempts = attempts + (early_for is null)::integer,
    next_attempt_at = now() + make_interval(secs => $seconds), sequence = coalesce(sequence, last_sequence)
from counter, chosen where event.id = any($ids) and event.id = chosen.id
returning event.id, claim, attempts, event_id, sequence, payload, body, signature, early_for
