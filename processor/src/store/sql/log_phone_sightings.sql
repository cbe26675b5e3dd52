insert into bustia.phone_sightings (key, at, digest, profile)
select unnest($key), unnest($at), unnest($digest), unnest($profile)::json
on conflict do nothing
