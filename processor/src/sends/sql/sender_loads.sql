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
       (select count(*) from (
            select phone_number_id, direction, received_at from bustia.message_rows
            where occurred_at > now() - interval '3 seconds' and occurred_at <= now() order by occurred_at desc limit 3000) latest
        where phone_number_id = number and direction = 'inbound' and received_at > now() - interval '1 second') as recent_inbound,
       whole.trouble is not null as is_troubled,
       whole.trouble is not null and whole.paused_until > now() as is_paused,
       case when whole.slowed_until > now() then whole.slowed_to end as slowed_to,
       paid.trouble is not null as holds_paid,
       paid.trouble is not null and paid.paused_until <= now() as may_probe_paid
from waiting
left join bustia.senders whole on whole.phone_number_id = number and not whole.only_paid
left join bustia.senders paid on paid.phone_number_id = number and paid.only_paid
where number is not null
