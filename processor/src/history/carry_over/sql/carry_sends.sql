-- A row that is there already keeps its state, which may be the later one.
insert into bustia.send_rows as stored
select (jsonb_populate_record(null::bustia.send_rows, columns || jsonb_build_object('needs_follow_up', true))).*
from unnest($columns::jsonb[]) columns
on conflict (id) do update
set (request_digest, lead_id, recipient, party, phone_number_id, content, shown_content, created_at, expires_at, called_at, wa_id,
     told_state, needs_follow_up)
  = (excluded.request_digest, excluded.lead_id, excluded.recipient, excluded.party, excluded.phone_number_id, excluded.content,
     excluded.shown_content, excluded.created_at, excluded.expires_at, excluded.called_at, excluded.wa_id, excluded.told_state, true)
where stored.request_digest is null
