-- Takes what these revokes have hidden, which is their targets and the edits of those, out of the events that wait.
with targets as (
    select revoking.reply_to as wamid, (select alias from bustia.message_rows where wamid = revoking.reply_to) as alias
    from unnest($revokes) named, lateral (select reply_to from bustia.messages where wamid = named offset 0) revoking),
-- The event of an edit or a reaction shows its target too.
related as (
    select wamid from targets
    union
    select later.wamid from targets,
           lateral (select wamid from bustia.message_rows
                    where type in ('edit', 'revoke', 'reaction') and (reply_to = targets.wamid or reply_alias = targets.alias) offset 0) later),
hidden as (
    select wamid, lead_id, jsonb_build_object('revoked_at', bustia.event_time(revoked_at)) as mark
    from related, lateral (select lead_id, revoked_at from bustia.messages
                           where wamid = related.wamid and type is not null and payload is null offset 0) message),
of_messages as (
    select id, type from related, lateral (select id, type from bustia.outbox where wamid = related.wamid offset 0) event
    where exists (table hidden)),
-- A turn keeps the id that its lead had then.
turns as (
    select id from hidden, lateral (
        select id from bustia.outbox
        where lead_id = any(hidden.lead_id || array(select id from bustia.leads where merged_into = hidden.lead_id))
          and type = 'turn.ready' and strpos(payload, hidden.wamid) > 0 offset 0) turn),
of_files as (delete from bustia.outbox
             where id = any(array(select id from of_messages where starts_with(type, 'media.'))) and wamid in (select wamid from hidden))
update bustia.outbox set payload = bustia.event_without(payload, (select jsonb_object_agg(wamid, mark) from hidden))
where id = any(array(select id from of_messages where starts_with(type, 'message.') union all table turns))
