-- A status may have come first, and then knows better, unless it refused one route and the other took the message.
-- Meta's acceptance counts even if the claim has run out.
with ended as (select * from unnest($id, $claim, $state, $recipient, $wamid, $wa_id, $error_code, $reason, $called_ago, $wait, $hold, $is_paid)
                   ended (id, claim, state, recipient, wamid, wa_id, error_code, reason, called_ago, wait, hold, is_paid)),
     locked as (select id from bustia.send_rows where id = any($id) order by id for update)
update bustia.send_rows send
set claim = null,
    (state, error_code, reason, holds_until, has_status) = (
        select send.state, send.error_code, send.reason, null, true
        where send.has_status and (send.state <> 'queued' or ended.wamid is null or ended.wamid = any(refused_wamids))
        union all
        select ended.state, ended.error_code, ended.reason, clock_timestamp() + make_interval(secs => hold), false
        limit 1),
    wamid = coalesce(send.wamid, case when ended.wamid <> all(refused_wamids) then ended.wamid end),
    wa_id = ended.wa_id,
    is_paid = send.is_paid or ended.is_paid,
    recipient = coalesce(ended.recipient, send.recipient),
    called_at = clock_timestamp() - make_interval(secs => called_ago),
    -- What Meta did not take uses none of the recipient's allowance.
    pair_free_at = case when ended.state in ('accepted', 'unknown') then pair_free_at end,
    due_at = now() + make_interval(secs => wait),
    needs_follow_up = has_status or ended.state <> 'queued'
from ended
where send.id = ended.id and send.id = any(array(select id from locked))
  and (send.claim = ended.claim or (ended.wamid is not null and ended.wamid <> all(refused_wamids)))
