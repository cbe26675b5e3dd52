-- A dump adds keys after all its rows, so a table without its key means that a restore is under way.
select to_regnamespace('bustia') is not null as has_schema,
       history is not null as has_history,
       exists (select from pg_index where indrelid = history) as has_keys
from to_regclass('bustia.__diesel_schema_migrations') history
