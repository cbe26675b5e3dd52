-- Removes every row about the holder of some identities, except their leads, and counts each kind.
with held (key, since, until) as (select * from unnest($key, $since, $until)),
     messages as (delete from bustia.message_rows using held
                  where party = key and occurred_at > since and occurred_at <= until returning wamid),
     events as (delete from bustia.outbox
                where body is null -- A webhook to forward may hold others too, so it is cut down instead.
                  and (lead_id = any($lead_ids) or wamid = any(array(select wamid from messages))
                       -- A number can have had other holders, so the event's own time says whose it is.
                       or (party = any($key) or mentions && $key) and exists (
                           select from held, coalesce((nullif(payload, '')::jsonb ->> 'timestamp')::timestamptz, received_at) at
                           where (party = key or key = any(mentions)) and at > since and at <= until))
                returning 1),
     media as (delete from bustia.media where wamid = any(array(select wamid from messages)) returning path, attempts),
     trashed as (insert into bustia.media_trash select path, attempts > 0 from media on conflict do nothing),
     members as (delete from bustia.group_status_rows using held
                 where member = key and occurred_at > since and occurred_at <= until returning 1),
     notices as (delete from bustia.notices using held
                 where mentions @> array[key] and occurred_at > since and occurred_at <= until returning 1),
     letters as (delete from bustia.dead_letter_rows using held
                 where mentions @> array[key] and occurred_at > since and occurred_at <= until returning 1),
     sightings as (delete from bustia.phone_sightings s using held where s.key = held.key and last_at > since and at <= until returning 1),
     links as (delete from bustia.links l using held
               where (l.key = held.key and at > since and at <= until) or (other = held.key and other_at > since and other_at <= until)
               returning 1),
     merges as (delete from bustia.merges where survivor = any($lead_ids) or absorbed = any($lead_ids) returning 1),
     sends as (delete from bustia.send_rows
               where lead_id = any($lead_ids) or id = any(array(
                   select id from held join bustia.send_rows on party = key and created_at > since and created_at <= until))
               returning 1),
     conversations as (delete from bustia.conversations where lead_id = any($lead_ids) returning 1),
     handovers as (delete from bustia.handovers using held where party = key and set_at > since and set_at <= until returning 1),
     turns as (delete from bustia.turn_messages where wamid = any(array(select wamid from messages))),
     -- The periods of a key must cover all time, so theirs is blanked and not deleted.
     blanked as (update bustia.identities i set profile = '{}', is_lead = false, person = $erased
                 from held where i.key = held.key and i.since < held.until and i.until > held.since returning 1)
select 'messages' as place, count(*) as rows from messages
union all select 'pending_events', count(*) from events
union all select 'media', count(*) from media
union all select 'sends', count(*) from sends
union all select 'group_statuses', count(*) from members
union all select 'notices', count(*) from notices
union all select 'dead_letters', count(*) from letters
union all select 'phone_sightings', count(*) from sightings
union all select 'links', count(*) from links
union all select 'merges', count(*) from merges
union all select 'conversations', count(*) from conversations
union all select 'handovers', count(*) from handovers
union all select 'identities', count(*) from blanked
