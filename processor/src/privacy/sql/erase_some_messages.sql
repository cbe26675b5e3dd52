-- Removes a batch of the messages of the holder of some identities, with their files and events.
with held (key, since, until) as (select * from unnest($key, $since, $until)),
     messages as (delete from bustia.message_rows where wamid = any(array(
                      select wamid from held join bustia.message_rows on party = key and occurred_at > since and occurred_at <= until
                      limit $limit))
                  returning wamid),
     events as (delete from bustia.outbox where wamid = any(array(select wamid from messages)) returning 1),
     media as (delete from bustia.media where wamid = any(array(select wamid from messages)) returning path, attempts),
     trashed as (insert into bustia.media_trash select path, attempts > 0 from media on conflict do nothing)
select array(select convert_to(wamid, 'UTF8') from messages) as wamids,
       (select count(*) from events) as events, (select count(*) from media) as media
