-- A message with content, and then its edits. The wamid of an edit stands for the message that it edits, too.
with named as (select * from bustia.message_rows where wamid = $wamid and content_rank > 0),
     message as (select wamid, alias from named
                 union
                 select target.wamid, target.alias from named join bustia.message_rows target
                        on named.type = 'edit' and (target.wamid = named.reply_to or target.alias = named.reply_alias))
select wamid, party, occurred_at, content_rank from bustia.message_rows
where wamid = any(array(select wamid from message
                        union
                        select edit.wamid from message join bustia.message_rows edit
                               on edit.type = 'edit' and (edit.reply_to = message.wamid or edit.reply_alias = message.alias)))
order by type = 'edit', occurred_at
