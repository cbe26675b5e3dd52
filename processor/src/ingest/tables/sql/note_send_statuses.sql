-- A status proves that Meta took a send, whatever was believed of it. One that this database has forgotten gets
-- a row, so that its key is not sent again.
with heard as (
    select distinct on (id) id, state, wamid, party, phone_number_id, at, error_code, reason
    from unnest($id, $call, $state, $wamid, $party, $phone_number_id, $at, $error_code, $reason)
             told (id, call, state, wamid, party, phone_number_id, at, error_code, reason)
    -- A refusal that has been acted on is no news: by its wamid, as an earlier call's, or as the answer to this call.
    where not exists (
        select from bustia.send_rows send
        where send.id = told.id
          and (told.wamid = any(refused_wamids)
               or told.state = 'failed' and told.wamid is distinct from send.wamid
                  and (told.call < send.calls
                       or told.call = send.calls and told.error_code = any($passing_codes)
                          and (send.wamid is not null or send.state = 'queued' and send.claim is null))))
    -- A batch can hold statuses of two calls only when it is catching up. The one that got through is the later.
    order by id, call desc, coalesce(error_code = any($passing_codes), false)),
noted as (
    insert into bustia.send_rows as stored (id, state, wamid, party, phone_number_id, created_at, error_code, reason, has_status, due_at)
    select *, true, least(at, now()) from heard
    on conflict (id) do update
    set (state, wamid, refused_wamids, due_at, needs_follow_up) = (
            -- Refused for a cause that passes, it goes back in the queue. That is safe only if the status is surely of
            -- its latest call. After a restore it need not be, and then `called_at` is null.
            select 'queued', null, stored.refused_wamids || excluded.wamid,
                   case when stored.claim is null then now() else stored.due_at end, true
            where excluded.error_code = any($passing_codes) and excluded.state = 'failed' and stored.content is not null
              and stored.called_at is not null and stored.shown_content is null
              and (stored.wamid = excluded.wamid or stored.claim is not null or stored.state = 'unknown')
            union all
            select excluded.state, excluded.wamid, stored.refused_wamids,
                   case when excluded.state = 'failed' and stored.claim is null then excluded.due_at else stored.due_at end,
                   stored.needs_follow_up or stored.state <> excluded.state
            limit 1),
        error_code = excluded.error_code, reason = excluded.reason,
        party = coalesce(stored.party, excluded.party), has_status = true, holds_until = null
    where excluded.wamid <> all(stored.refused_wamids)
      and case when stored.wamid is null or not stored.has_status then true
               when stored.wamid = excluded.wamid then excluded.state = 'failed' and stored.state <> 'failed'
               -- Of two calls, the one that was refused for a cause that passes is the earlier.
               else not coalesce(excluded.error_code = any($passing_codes), false) end
    returning needs_follow_up)
select pg_notify($channel, '') from noted where needs_follow_up limit 1
