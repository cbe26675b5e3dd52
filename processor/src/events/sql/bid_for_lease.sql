-- A copy of the database tells no destination that it inherited.
with wanted as (
    select name from bustia.destinations
    where name = $name and saved_at > coalesce((select copied_at from bustia.journal), '-infinity')
      and (select max(place) from bustia.outbox where destination = $name and next_attempt_at is not null) is not null),
won as (
    update bustia.destinations set owner = $owner, owned_until = clock_timestamp() + make_interval(secs => $seconds)
    where name = (select name from wanted) and coalesce(owned_until <= clock_timestamp(), true)
    returning last_sequence)
select exists (table wanted) as has_waiting, (table won) as last_sequence
