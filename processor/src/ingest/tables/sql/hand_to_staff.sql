-- Returns the conversations that the bot had until now. A handover made through the API does not begin to lapse.
with replies as (
         select party, number, max(received_at) as received_at, least(max(occurred_at), now()) + interval '24 hours' as lapses_at
         from unnest($party, $number, $occurred_at, $received_at) reply (party, number, occurred_at, received_at)
         where party is not null and number is not null group by party, number),
     handed as (
         insert into bustia.handovers as stored
         select party, number, 'human', received_at, lapses_at from replies where lapses_at > now()
         on conflict (party, phone_number_id) do update
         set handled_by = 'human', set_at = excluded.set_at,
             lapses_at = greatest(excluded.lapses_at, case when stored.handled_by = 'human' then stored.lapses_at end)
         where excluded.set_at > stored.set_at and (stored.lapses_at is not null or exists (
             -- It was a former holder's.
             select from bustia.identities where key = stored.party and stored.set_at <= until and until < excluded.set_at))
         returning party, phone_number_id, set_at)
select distinct person as lead_id, phone_number_id
from handed, lateral (select person from bustia.identities where key = party and is_lead and since < set_at and set_at <= until offset 0) holder
where bustia.handled_by(person, phone_number_id) = 'bot'
