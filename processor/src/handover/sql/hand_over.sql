-- For each of the lead's keys. The bot's rows stay for a day, so that a replay of an earlier reply changes nothing.
insert into bustia.handovers
select key, $number, $handled_by, least(max(until), clock_timestamp()), case when $handled_by = 'bot' then now() + interval '24 hours' end
from bustia.identities mine
where person = $lead and since < now()
  -- A number that has gone to someone else has their row.
  and (until > now() or not exists (select from bustia.handovers where party = key and phone_number_id = $number and set_at > mine.until))
group by key
on conflict (party, phone_number_id) do update
set (handled_by, set_at, lapses_at) = (excluded.handled_by, excluded.set_at, excluded.lapses_at)
