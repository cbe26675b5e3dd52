-- No lead can still commit with an updated_at before this. The trigger `stamp_change` takes the locks that it reads.
select least(statement_timestamp(), '2020-01-01Z'::timestamptz + min(objid::bigint) * interval '1 second') as updated_at
from pg_locks
where locktype = 'advisory' and classid = 1651864437 and objsubid = 2
  and database = (select oid from pg_database where datname = current_database())
