select key from bustia.identities
union select party from bustia.message_rows where party is not null
union select member from bustia.group_status_rows
union select unnest(mentions) collate "C" from bustia.notices
union select unnest(mentions) collate "C" from bustia.dead_letter_rows
union select unnest(mentions) collate "C" from bustia.outbox where mentions is not null
union select party from bustia.send_rows where party is not null
