-- The latest messages of a person, or of a key that has none. Each identity gives one page from its index.
select page.wamid
from (select key, since, until from bustia.identities where person = $person
      union all
      select $key collate "C", '-infinity', 'infinity' where $person is null) held,
     lateral (select wamid, occurred_at from bustia.message_rows
              where party = key and occurred_at > since and occurred_at <= least(until, $before_time)
                and (occurred_at, wamid) < ($before_time, $before_wamid)
              order by occurred_at desc, wamid desc limit $limit) page
order by occurred_at desc, wamid desc limit $limit
