-- The wamids and digests that name the items of the holder of some identities.
with held (key, since, until) as (select * from unnest($key, $since, $until))
select convert_to(wamid, 'UTF8') as digest from held join bustia.message_rows on party = key and occurred_at > since and occurred_at <= until
union select digest from held join bustia.notices on mentions @> array[key] and occurred_at > since and occurred_at <= until
union select digest from held join bustia.dead_letter_rows on mentions @> array[key] and occurred_at > since and occurred_at <= until
