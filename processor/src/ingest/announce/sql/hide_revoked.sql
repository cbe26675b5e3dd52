-- Takes what these revokes have hidden, which is their targets and the edits of those, out of the events that wait.
with targets as (
    select target.wamid, alias, party, target.lead_id, target.revoked_at
    from unnest($revokes) named,
         lateral (select reply_to from bustia.messages where wamid = named offset 0) revoking,
         lateral (select wamid, lead_id, revoked_at from bustia.messages where wamid = revoking.reply_to offset 0) target,
         lateral (select alias, party from bustia.message_rows where wamid = target.wamid offset 0) stored
    where target.revoked_at is not null),
hidden as (
    select wamid, jsonb_build_object('revoked_at', revoked_at) as mark from targets
    union all
    select edit.wamid, '{}' from targets,
           lateral (select wamid from bustia.message_rows
                    where type = 'edit' and (reply_to = targets.wamid or reply_alias = targets.alias) offset 0) edit),
naming_them as (
    select event.id from targets,
           lateral (select id from bustia.outbox
                    where (lead_id = targets.lead_id or party = targets.party or wamid = targets.wamid)
                      and strpos(payload, targets.wamid) > 0 offset 0) event)
update bustia.outbox set payload = bustia.event_without(payload, (select jsonb_object_agg(wamid, mark) from hidden))
where id = any(array(select id from naming_them))
