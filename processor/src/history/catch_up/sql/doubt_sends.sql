-- Calls that the stream of calls has and this database has not: it was restored to before them.
with forgotten as (select id, max(call) as calls from unnest($id, $call) logged (id, call)
                   where not exists (select from bustia.send_rows where id = logged.id and calls >= call) group by id)
insert into bustia.send_rows as stored (id, state, calls, reason)
select id, 'unknown', calls, $reason from forgotten order by id
on conflict (id) do update
set calls = excluded.calls,
    state = case when stored.state in ('queued', 'cancelled') then 'unknown' else stored.state end,
    reason = case when stored.state in ('queued', 'cancelled') then excluded.reason else stored.reason end,
    claim = null, called_at = null, due_at = now(), needs_follow_up = true
