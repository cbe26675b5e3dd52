select amendment.wamid from bustia.message_rows target, lateral (
    select wamid, occurred_at from bustia.message_rows
    where type in ('edit', 'reaction') and (reply_to = target.wamid or reply_alias = target.alias)
    order by occurred_at desc limit 100) amendment
where target.wamid = any($wamids)
order by amendment.occurred_at, amendment.wamid
