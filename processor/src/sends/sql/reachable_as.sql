-- The keys that a person holds now. A user id comes before a parent id, and a later one before an earlier.
select key from bustia.identities where person = $person and until = $end
order by key like 'user:__.ENT.%', (profile ->> 'last_inbound')::bigint desc nulls last, key
