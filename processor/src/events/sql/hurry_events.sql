-- Makes due all that waits for a later attempt. The attempt that this brings forward is not counted twice.
update bustia.outbox set next_attempt_at = now(), attempts = greatest(attempts - 1, 0)
where id = any(array(
    select id from bustia.outbox
    where destination = $destination and in_bulk in (false, true) and next_attempt_at > now() and claim is null
    for update skip locked))
