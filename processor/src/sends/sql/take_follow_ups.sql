with taken as (select id, told_state from bustia.send_rows where id = any($id) and needs_follow_up order by id for update skip locked)
update bustia.send_rows send set needs_follow_up = false, told_state = state
from taken where send.id = taken.id
returning send.id, state, taken.told_state, recipient, party, phone_number_id, content, wamid, wa_id, error_code, reason, has_status, calls,
          coalesce(called_at, created_at) as created_at
