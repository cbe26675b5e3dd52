select occurred_at, wamid from bustia.message_rows
where occurred_at between $since and $at and (occurred_at, wamid) < ($at, $wamid)
order by occurred_at desc, wamid desc offset $size limit 1
