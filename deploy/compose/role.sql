-- Gives Bustia a role that owns its schema and nothing else. What the superuser made there before is handed over.
\set password `cat /run/passwords/servers/database`
begin;
select 'create role bustia' where to_regrole('bustia') is null \gexec
alter role bustia login password :'password';
select 'create schema bustia' where to_regnamespace('bustia') is null \gexec
alter schema bustia owner to bustia;
select format('alter table %s owner to bustia', oid::regclass) from pg_class
where relnamespace = 'bustia'::regnamespace and relkind in ('r', 'v') and relowner <> 'bustia'::regrole \gexec
select format('alter function %s owner to bustia', oid::regprocedure) from pg_proc
where pronamespace = 'bustia'::regnamespace and proowner <> 'bustia'::regrole \gexec
commit;
