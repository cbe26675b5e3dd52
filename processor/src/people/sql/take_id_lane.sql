-- The limit ends the search at the first lock that it gets.
select lane from generate_series(0, $lanes - 1) lane where pg_try_advisory_xact_lock($owner, lane::integer) limit 1
