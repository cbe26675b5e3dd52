-- The latest messages of the last day, by Meta's time, counted by minute and by what became of them.
select date_trunc('minute', least(occurred_at, now())) as minute, direction, status, error_code, min(errors) as errors, count(*)
from (select occurred_at, direction, status, error_code, case when status = 'failed' then errors end as errors
      from bustia.message_rows
      where occurred_at >= $since and occurred_at < now() + interval '2 hours' and coalesce(type, '') not in ('edit', 'revoke', 'reaction')
      order by occurred_at desc limit $limit) latest
group by 1, 2, 3, 4
