-- A message with no place in the stream and no status was only recorded by the business. One that failed
-- may have gone to digits that are nobody's.
select key from unnest($key) given (key)
where exists (select from bustia.identities where key = given.key and profile -> 'phone' ->> 0 <> 'typed')
   or exists (select from bustia.message_rows where party = given.key and case when status is null then stream_seq is not null else status <> 'failed' end)
