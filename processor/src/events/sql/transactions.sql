-- A snapshot's `xmax` follows the last transaction that has ended, so it can miss later ones that still run. The age of
-- an id counts up to the next that will be given out.
select xmin::text::bigint as oldest, xmin::text::bigint + age(xmin::xid) as next
from pg_snapshot_xmin(pg_current_snapshot()) as snapshot (xmin)
