-- Purges up to a limit of old rows of each kind, skipping any that ingest holds, and counts them.
with horizon as (select horizon as at from bustia.installation),
     old as (select wamid, (select min(t) from unnest(array[sent_at, delivered_at, read_at, played_at, failed_at]) t
                            where t >= (select at from horizon)) as later_status
             from bustia.message_rows where occurred_at < (select at from horizon)
             order by occurred_at limit $limit for update skip locked),
     -- A message with a status since the horizon shrinks to the row that this status alone would make.
     -- Deleting it would let a replay of the status bring a row back.
     shrunk as (update bustia.message_rows m
                set (type, body, payload, reply_to, reply_alias, activity_id) = (null, null, null, null, null, null),
                    content_rank = 0, content_digest = 0, is_live = false, occurred_at = later_status
                from old where m.wamid = old.wamid and later_status is not null),
     deleted as (delete from bustia.message_rows where wamid = any(array(select wamid from old where later_status is null))),
     turns as (delete from bustia.turn_messages where wamid = any(array(select wamid from old))),
     members as (delete from bustia.group_status_rows where wamid = any(array(select wamid from old))),
     files as (delete from bustia.media where wamid = any(array(select wamid from old)) returning path, attempts),
     trashed as (insert into bustia.media_trash select path, attempts > 0 from files on conflict do nothing),
     notices as (delete from bustia.notices where id = any(array(
                     select id from bustia.notices where last_seen_at < (select at from horizon)
                     limit $limit for update skip locked)) returning 1),
     letters as (delete from bustia.dead_letter_rows where id = any(array(
                     select id from bustia.dead_letter_rows where occurred_at < (select at from horizon)
                     limit $limit for update skip locked)) returning 1),
     events as (delete from bustia.outbox where id = any(array(
                     select id from bustia.outbox where next_attempt_at is null and created_at < (select at from horizon)
                     limit $limit for update skip locked)) returning 1),
     sightings as (delete from bustia.phone_sightings where (key, day, digest) in (
                       select key, day, digest from bustia.phone_sightings
                       where day < (select at from horizon) and last_at < (select at from horizon)
                       limit $limit for update skip locked) returning 1),
     sends as (delete from bustia.send_rows where id = any(array(
         select id from bustia.send_rows where created_at < (select at from horizon) and state <> 'queued' and claim is null
         limit $limit for update skip locked)) returning 1),
     conversations as (delete from bustia.conversations where (lead_id, phone_number_id) in (
                           select lead_id, phone_number_id from bustia.conversations
                           where last_message_at < (select at from horizon) and coalesce(window_closes_at < now(), true)
                           limit $limit for update skip locked) returning 1)
select from old union all select from notices union all select from letters union all select from events
union all select from sends union all select from sightings union all select from conversations
