select relname::text as relation, attname::text as name, quote_ident(attname) as quoted
from pg_class join pg_attribute on attrelid = pg_class.oid
where relnamespace = 'bustia'::regnamespace and relkind = 'r' and attnum > 0 and not attisdropped and attgenerated = ''
order by attnum
