-- Revives a merged lead, with the leads that had been merged into it. The survivor gives up what it inherited,
-- unless somebody has changed that since.
with recursive
     family (id) as (select $absorbed
                     union select absorbed from bustia.merges join family on survivor = family.id where undone_at is null),
     revived as (update bustia.leads set merged_into = nullif($absorbed, id), updated_at = now(), revision = revision + 1
                 where id = any(array(select id from family))),
     undone as (update bustia.merges set undone_at = now(), its_identities = '[]', survivors_identities = '[]'
                where absorbed = $absorbed and undone_at is null
                returning inherited, survivors_opt_out, survivors_opt_out_at),
     giving_up as (select array(select name from unnest(inherited) name where to_jsonb(survivor) -> name = to_jsonb(absorbed) -> name) as columns,
                          survivors_opt_out, survivors_opt_out_at
                   from undone, bustia.leads survivor, bustia.leads absorbed
                   where survivor.id = $survivor and absorbed.id = $absorbed)
update bustia.leads
set pinned = array(select pin from unnest(pinned) pin
                   where pin <> all(columns) or (pin = 'marketing_opt_out' and survivors_opt_out_at is not null)),
    marketing_opt_out = case when 'marketing_opt_out' = any(columns) then survivors_opt_out else marketing_opt_out end,
    opt_out_set_at = case when 'marketing_opt_out' = any(columns) then survivors_opt_out_at else opt_out_set_at end,
    status = case when 'status' = any(columns) then 'new' else status end,
    updated_at = now(),
    revision = revision + 1
from giving_up
where id = $survivor
