-- A message with no place in the stream and no status was only recorded by the business.
select key from unnest($key) given (key)
where exists (select from bustia.identities where key = given.key and profile -> 'phone' ->> 0 <> 'typed')
   or exists (select from bustia.message_rows where party = given.key and (stream_seq is not null or status is not null))
