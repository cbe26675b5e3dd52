delete from bustia.phone_sightings
where key = $key and at > $since and at <= $until
  and (profile ->> 'source' in ('api', 'import') or profile -> 'chosen_at' is not null)
