insert into bustia.phone_sightings as stored (key, day, digest, at, last_at, profile)
select key, day, digest, min(at), max(at), min(profile)::json
from unnest($key, $day, $digest, $at, $profile) batch (key, day, digest, at, profile)
group by key, day, digest
on conflict (key, day, digest) do update
set at = least(stored.at, excluded.at), last_at = greatest(stored.last_at, excluded.last_at)
where excluded.at < stored.at or excluded.last_at > stored.last_at
