with held (key, since, until) as (select * from unnest($key, $since, $until))
select from held join bustia.message_rows m on party = key and m.occurred_at > since and m.occurred_at <= until
            join bustia.media using (wamid)
where state = 'stored' limit 1
