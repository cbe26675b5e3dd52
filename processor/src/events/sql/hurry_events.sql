-- Makes due all that waits for a later attempt. The new places tell the destination's owner.
update bustia.outbox set next_attempt_at = now(), place = default
where destination = $destination and next_attempt_at > now()
