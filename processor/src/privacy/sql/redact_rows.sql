-- Empties some messages, wherever their content is, and counts each kind of row.
-- A search of the text comes first, since parsing every waiting event would keep ingest waiting.
-- A turn names a send that was still queued by the send's id.
with names as (select $wamid::text[] || array(select id from bustia.send_rows where wamid = any($wamid)) as of_them),
     naming_them as materialized (select id from bustia.outbox, names, unnest(of_them) theirs where strpos(payload, theirs) > 0),
     messages as (update bustia.message_rows
                  -- No copy has a higher rank and digest, so none replaces this.
                  set (body, payload, content_rank, content_digest) =
                      (null, jsonb_build_object('redacted_at', extract(epoch from $at)::bigint), $rank, 9223372036854775807)
                  where wamid = any($wamid) returning 1),
     media as (delete from bustia.media where wamid = any($wamid) returning path, attempts),
     trashed as (insert into bustia.media_trash select path, attempts > 0 from media on conflict do nothing),
     sends as (update bustia.send_rows
               set (content, shown_content) = (select kind, kind from jsonb_build_object('type', content -> 'type') kind)
               where wamid = any($wamid) and content is not null returning 1),
     -- A waiting event keeps its place and its id. A reaction's shows its target too.
     events as (update bustia.outbox
                set payload = bustia.event_without(payload, (select jsonb_object_agg(name, jsonb_build_object('redacted_at', bustia.event_time($at)))
                                                             from names, unnest(of_them) name))
                where id = any(array(select id from naming_them)) and (type like 'message.%' or type = 'turn.ready') returning 1),
     other_events as (delete from bustia.outbox
                      where id = any(array(select id from naming_them)) and (type like 'media.%' or type like 'send.%') returning 1)
select 'messages' as place, count(*) as rows from messages
union all select 'media', count(*) from media
union all select 'sends', count(*) from sends
union all select 'pending_events', (select count(*) from events) + (select count(*) from other_events)
