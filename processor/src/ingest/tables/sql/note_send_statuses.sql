-- A status proves that Meta took a send, whatever was believed of it. One that this database has forgotten gets
-- a row, so that its key is not sent again.
with noted as (
    insert into bustia.send_rows as stored (id, state, wamid, party, phone_number_id, created_at, error_code, reason, has_status)
    select *, true from unnest($id, $state, $wamid, $party, $phone_number_id, $at, $error_code, $reason)
    on conflict (id) do update
    set state = excluded.state, wamid = excluded.wamid, error_code = excluded.error_code, reason = excluded.reason,
        party = coalesce(stored.party, excluded.party), has_status = true, holds_until = null,
        needs_follow_up = stored.needs_follow_up or stored.state <> excluded.state
    where not stored.has_status or (excluded.state = 'failed' and stored.state <> 'failed')
    returning order_key, needs_follow_up)
select pg_notify($channel, '') from noted where needs_follow_up limit 1
