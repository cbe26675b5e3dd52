-- Every row about the holder of some identities. It must name each place that erase_rows.sql names.
with held (key, since, until) as (select * from unnest($key, $since, $until)),
     theirs as (select wamid from held join bustia.message_rows on party = key and occurred_at > since and occurred_at <= until)
select 'leads' as place, to_json(l) as row from (select * from bustia.leads where id = any($lead_ids) order by id) l
union all
select 'identities', to_json(i) from held join bustia.identities i using (key, since)
union all
select 'links', to_json(l)
from (select distinct l.* from held join bustia.links l
      on (l.key = held.key and at > since and at <= until) or (other = held.key and other_at > since and other_at <= until)
      -- A split names somebody else.
      where evidence <> 'split') l
union all
select 'merges', to_json(m) from bustia.merges m where survivor = any($lead_ids) or absorbed = any($lead_ids)
union all
select 'conversations', to_json(c) from bustia.conversations c where lead_id = any($lead_ids)
union all
select 'phone_sightings', to_json(s) from held join bustia.phone_sightings s on s.key = held.key and at > since and at <= until
union all
-- The view hides what they deleted for everyone, but it is still held.
select 'messages', case when m.payload is not null or redacted_at is not null then to_json(m) else (
                        select (to_jsonb(m) || jsonb_build_object('body', body, 'payload', payload))::json
                        from bustia.message_rows where wamid = m.wamid) end
from (select m.* from theirs join bustia.messages m using (wamid) order by occurred_at, received_at, wamid) m
union all
select 'activities', to_json(a)
from (select a.* from theirs join bustia.activities a using (wamid) join bustia.messages m using (wamid)
      order by m.occurred_at, received_at, wamid) a
union all
select 'media', to_json(m) from theirs join bustia.media m using (wamid)
union all
select 'sends', to_json(s)
from (select * from bustia.sends where id = any(array(
          select id from bustia.send_rows where lead_id = any($lead_ids)
          union select id from held join bustia.send_rows on party = key and created_at > since and created_at <= until))
      order by created_at) s
union all
select 'handovers', to_json(h) from held join bustia.handovers h on party = key and set_at > since and set_at <= until
union all
select 'group_statuses', to_json(s) from held join bustia.group_statuses s on member = key and occurred_at > since and occurred_at <= until
union all
select 'notices', to_json(n)
from (select id, field, kind, occurred_at, payload from bustia.notices
      where id in (select id from held join bustia.notices on mentions @> array[key] and occurred_at > since and occurred_at <= until)) n
union all
select 'dead_letters', to_json(d)
from (select id, reason, parked_at, encode(raw, 'escape') as raw from bustia.dead_letters
      where id in (select id from held join bustia.dead_letter_rows on mentions @> array[key] and occurred_at > since and occurred_at <= until)) d
union all
-- A forwarded webhook shows no body, since that may hold other people too.
select 'pending_events', to_json(e)
from (select id, lead_id, wamid, party, destination, nullif(payload, '')::jsonb as payload from bustia.outbox
      where lead_id = any($lead_ids) or wamid = any(array(select wamid from theirs))
         -- A number can have had other holders, so the event's own time says whose it is.
         or (party = any($key) or mentions && $key) and exists (
             select from held, coalesce((nullif(payload, '')::jsonb ->> 'timestamp')::timestamptz, received_at) at
             where (party = key or key = any(mentions)) and at > since and at <= until)) e
