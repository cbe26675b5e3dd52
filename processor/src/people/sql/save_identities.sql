insert into bustia.identities (key, since, until, person, is_lead, profile)
select unnest($key), unnest($since), unnest($until), unnest($person), unnest($is_lead), unnest($profile)::json
on conflict (key, since) do update
set until = excluded.until, person = excluded.person, is_lead = excluded.is_lead, profile = excluded.profile
