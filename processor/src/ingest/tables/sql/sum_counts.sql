with taken as (delete from bustia.message_counts returning *)
insert into bustia.message_counts
select minute, direction, status, failed_minute, error_code, error_title, sum(count) from taken
where greatest(minute, failed_minute) > now() - interval '25 hours'
group by 1, 2, 3, 4, 5, 6 having sum(count) <> 0
