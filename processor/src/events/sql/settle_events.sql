-- Removes the events that were delivered, gives the others their next time, and renews the lease. An event with no next
-- time is exhausted. What a crash loses of this only repeats a delivery, so it need not wait for the disk.
with allowed as materialized (
    select set_config('synchronous_commit', 'off', true) from bustia.destinations
    where name = $name and owner = $owner and bustia.incarnation() = $incarnation),
delivered as (delete from bustia.outbox where id = any($delivered) and exists (table allowed)),
failed as (
    update bustia.outbox set (last_error, attempts, sequence, next_attempt_at) = (error, failure.attempts, failure.sequence, retry_at)
    from unnest($failed, $error, $attempts, $sequence, $retry_at) failure (id, error, attempts, sequence, retry_at)
    where outbox.id = any($failed) and outbox.id = failure.id and exists (table allowed))
update bustia.destinations set
    last_sequence = coalesce($last_sequence, last_sequence),
    owned_until = case when $last_sequence is null then owned_until else clock_timestamp() + make_interval(secs => $seconds) end,
    failures = coalesce($failures, failures),
    paused_until = case when $failures is null then paused_until else $paused_until end,
    is_gone = coalesce($is_gone, is_gone)
where name = $name and owner = $owner and ($last_sequence is not null or $failures is not null) and exists (table allowed)
