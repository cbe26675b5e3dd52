-- The keys that each person holds now. A user id comes before a parent id, and a later one before an earlier.
select person, key from bustia.identities where person = any($people) and until = $end
order by key like 'user:__.ENT.%', (profile ->> 'last_inbound')::bigint desc nulls last, key
