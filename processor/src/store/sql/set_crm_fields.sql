-- Without overwrite, it fills only what no person or CRM has set.
update bustia.leads stored
set external_id = new.external_id, name = new.name, status = new.status, pinned = new.pinned,
    updated_at = now(), revision = stored.revision + 1
from (select id, coalesce(given.external_id, l.external_id) as external_id,
             coalesce(case when $overwrite or 'name' <> all(l.pinned) then given.name end, l.name) as name,
             coalesce(case when $overwrite or l.status = 'new' then given.status end, l.status) as status,
             case when given.name is null or 'name' = any(l.pinned) then l.pinned else l.pinned || '{name}' end as pinned
      from unnest($id, $external_id, $name, $status) given (id, external_id, name, status) join bustia.leads l using (id)
      for no key update of l) new
where stored.id = new.id
  and (stored.external_id, stored.name, stored.status, stored.pinned) is distinct from (new.external_id, new.name, new.status, new.pinned)
