-- Without overwrite, it fills only what no person or CRM has set. An opt-out always counts.
with allowed as (
    select id, given.external_id, given.consented_at,
           case when $overwrite or 'name' <> all(lead.pinned) then given.name end as name,
           case when $overwrite or lead.status = 'new' then given.status end as status,
           case when $renews or lead.opt_out_set_at is null or given.opt_out > lead.marketing_opt_out
                then given.opt_out end as opt_out
    from unnest($id, $external_id, $name, $status, $opt_out, $consented_at)
         given (id, external_id, name, status, opt_out, consented_at)
    join bustia.leads lead using (id)
    for no key update of lead)
update bustia.leads stored
set external_id = coalesce(allowed.external_id, stored.external_id),
    name = coalesce(allowed.name, stored.name),
    status = coalesce(allowed.status, stored.status),
    marketing_opt_out = coalesce(opt_out, marketing_opt_out),
    consented_at = greatest(allowed.consented_at, stored.consented_at),
    opt_out_set_at = case when opt_out is null then opt_out_set_at else clock_timestamp() end,
    pinned = array(select unnest(pinned) union select 'name' where allowed.name is not null
                   union select 'marketing_opt_out' where opt_out is not null order by 1),
    updated_at = now(),
    revision = revision + 1
from allowed
where stored.id = allowed.id
  and (allowed.external_id is distinct from stored.external_id and allowed.external_id is not null
       or (allowed.name is not null and (allowed.name is distinct from stored.name or 'name' <> all(pinned)))
       or allowed.status <> stored.status
       or allowed.consented_at > coalesce(stored.consented_at, '-infinity')
       or opt_out is not null)
