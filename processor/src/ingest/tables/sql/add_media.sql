with added as (insert into bustia.media (wamid, position, path, occurred_at, offered_at, media_id, mime_type, filename, sha256)
               select * from unnest($wamid, $position, $path, $occurred_at, $offered_at, $media_id, $mime_type, $filename, $checksum)
               on conflict do nothing)
select pg_notify($channel, '')
