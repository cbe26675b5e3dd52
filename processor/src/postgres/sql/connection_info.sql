select system_identifier || '/' || (select oid from pg_database where datname = current_database()) as origin,
       pg_postmaster_start_time() as server_started_at,
       case when pg_is_in_recovery() then 0 else ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::integer end as timeline,
       pg_backend_pid() as backend,
       current_setting('transaction_read_only')::boolean as is_read_only
from pg_control_system()
