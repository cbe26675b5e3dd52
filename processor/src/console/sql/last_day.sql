select date_trunc('minute', least(minute, now())) as minute, direction, status, error_code, error_title,
       sum(count)::bigint as count
from bustia.message_counts
where greatest(minute, failed_minute) >= $since and minute < now() + interval '2 hours'
group by 1, 2, 3, 4, 5 having sum(count) > 0
