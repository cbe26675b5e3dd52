-- For each foreign key that a CRM has to leads, a query for the ids that it holds, and whether Bustia may run it.
select format('select distinct %I::bigint as id from %s where %I = any(%s1)', a.attname, c.conrelid::regclass, a.attname, chr(36)) as query,
       has_schema_privilege(c.connamespace, 'usage') and has_table_privilege(c.conrelid, 'select')
           and not row_security_active(c.conrelid) as is_visible
from pg_constraint c join pg_attribute a on a.attrelid = c.conrelid and a.attnum = c.conkey[1]
where c.contype = 'f' and c.confrelid = 'bustia.leads'::regclass and c.conrelid <> c.confrelid
