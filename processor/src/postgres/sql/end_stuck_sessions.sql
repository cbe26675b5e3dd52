-- Ends this role's sessions that hold one of Bustia's locks in a transaction, and have long waited for their client.
select pg_terminate_backend(pid) from pg_stat_activity session
where usename = current_user and datname = current_database() and xact_start is not null
  and wait_event_type = 'Client' and state_change < now() - make_interval(secs => $seconds)
  and exists (select from pg_locks
              where pid = session.pid and granted and locktype = 'advisory' and objsubid = 2
                and classid::bigint = any($owners))
