-- Whether the holder of some identities has more messages than the limit.
with held (key, since, until) as (select * from unnest($key, $since, $until))
select from held join bustia.message_rows on party = key and occurred_at > since and occurred_at <= until
offset $limit limit 1
