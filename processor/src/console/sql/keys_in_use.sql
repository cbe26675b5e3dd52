-- Those of some keys under which anything at all is held.
select key from unnest($keys::text[] collate "C") sought (key)
where exists (select from bustia.identities where key = sought.key and person <> $erased)
   or exists (select from bustia.message_rows where party = key)
   or exists (select from bustia.group_status_rows where member = key)
   or exists (select from bustia.send_rows where party = key)
   or exists (select from bustia.dead_letter_rows where mentions @> array[key collate "default"])
   or exists (select from bustia.notices where mentions @> array[key collate "default"] and not about_account)
