with added as (insert into bustia.media (wamid, path, occurred_at, media_id, mime_type, filename, sha256)
               select * from unnest($wamid, $path, $occurred_at, $media_id, $mime_type, $filename, $checksum)
               on conflict do nothing)
select pg_notify($channel, '')
