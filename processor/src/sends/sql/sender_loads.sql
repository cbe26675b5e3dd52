-- Each number that has a queued send, with how many of its calls may fall within a second of one made now.
with recursive waiting (number) as (
    select min(phone_number_id) from bustia.send_rows where state = 'queued'
    union all
    select (select min(phone_number_id) from bustia.send_rows where state = 'queued' and phone_number_id > number)
    from waiting where number is not null)
select number as phone_number_id,
       (select count(*) from bustia.send_rows where claim is not null and phone_number_id || '' = number)
         + (select count(*) from bustia.send_rows
            where phone_number_id = number and called_at > now() - interval '1 second' and claim is null) as recent_calls,
       trouble is not null as is_troubled,
       trouble is not null and paused_until > now() as is_paused,
       case when slowed_until > now() then slowed_to end as slowed_to
from waiting left join bustia.senders on phone_number_id = number
where number is not null
