-- The stored words find candidates cheaply, and can use an index that an operator has added. The view then decides,
-- since it knows what was edited or deleted.
with edits as materialized (
         select reply_to, reply_alias from bustia.message_rows where type = 'edit' and occurred_at >= $end_at and body ~ $first),
     candidates as (
         select occurred_at, wamid, phone_number_id, type from bustia.message_rows
         where occurred_at between $end_at and $at and ($first::text is null or body ~ $first)
         union all
         select target.* from edits, lateral (
             select occurred_at, wamid, phone_number_id, type from bustia.message_rows
             where (wamid = edits.reply_to or alias = edits.reply_alias) and not coalesce(body ~ $first, false) offset 0) target)
select wamid from (
    select distinct occurred_at, wamid from candidates
    where (occurred_at, wamid) < ($at, $wamid) and (occurred_at, wamid) >= ($end_at, $end_wamid)
      and ($number::text is null or phone_number_id = $number) and coalesce(type, '') not in ('edit', 'revoke', 'reaction')
    order by occurred_at desc, wamid desc offset 0) candidate
where $first::text is null or (select body ~ all($patterns) from bustia.messages where wamid = candidate.wamid)
order by occurred_at desc, wamid desc limit $limit
