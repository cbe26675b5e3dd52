-- The latest messages of a person, or of a key that has none. Each identity gives one page from its index.
select page.wamid
from (select key, since, until from bustia.identities where person = $person
      union all
      select $key collate "C", '-infinity', 'infinity' where $person is null) held,
     lateral (select wamid, occurred_at, coalesce(received_at, occurred_at) as received_at from bustia.message_rows message
              where party = key and occurred_at > since and occurred_at <= least(until, $before_time)
                and (occurred_at, coalesce(received_at, occurred_at), wamid) < ($before_time, $before_receipt, $before_wamid)
                and ($number::text is null or phone_number_id = $number)
                and not ($hides_amendments and coalesce(type, '') in ('edit', 'revoke', 'reaction')
                         and (not $keeps_strays or exists (select from bustia.message_rows
                                                           where wamid = message.reply_to or alias = message.reply_alias)))
              order by 2 desc, 3 desc, 1 desc limit $limit) page
order by occurred_at desc, received_at desc, wamid desc limit $limit
