-- A lead's id is the time at which it was stored, so the key bounds the search.
select date_trunc('minute', least(created_at, now())) as minute, count(*) from bustia.leads
where id > (extract(epoch from $since - interval '2 hours') * 1e6)::bigint and created_at >= $since and merged_into is null and erased_at is null
group by 1
