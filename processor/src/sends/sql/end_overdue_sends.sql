-- A claim that ran out belonged to a processor that died, perhaps in the middle of its call.
-- If a status has already refused that call, the send just waits for its next.
with looked as (update bustia.sending set looked_at = now() where looked_at < now() - interval '5 seconds'),
abandoned as (
    update bustia.send_rows
    set claim = null, needs_follow_up = true,
        state = case when state = 'queued' and not has_status then 'unknown' else state end,
        reason = case when state = 'queued' and not has_status
                      then 'a processor stopped while it may have been calling Meta' else reason end
    where id = any(array(select id from bustia.send_rows where claim is not null and due_at < now() for update skip locked)))
update bustia.send_rows
set state = 'failed', error_code = null, needs_follow_up = true, due_at = now(),
    reason = 'it expired in the queue' || coalesce('; it had been waiting on: ' || reason, '')
where id = any(array(select id from bustia.send_rows where state = 'queued' and expires_at <= now() and claim is null
                     order by expires_at limit 1000 for update skip locked))
