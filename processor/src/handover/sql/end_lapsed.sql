-- Returns the conversations that have changed hands.
with ended as (delete from bustia.handovers where party = any($keys) and lapses_at <= now() returning *)
select distinct person as lead_id, phone_number_id
from ended, lateral (select person from bustia.identities where key = party and is_lead and since < set_at and set_at <= until offset 0) holder
where handled_by <> bustia.handled_by(person, phone_number_id)
