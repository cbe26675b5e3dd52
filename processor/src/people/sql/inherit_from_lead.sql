-- What a person set on the absorbed lead passes to the survivor, unless that has its own. Of two choices about
-- marketing, the later stands. `consented_at` does not pass: after a mistaken merge it would lift a stranger's stop.
-- The journal records what passed.
with passing as (
         select absorbed.status, absorbed.opt_out_set_at, to_jsonb(absorbed) as row,
                array(select pin from unnest(absorbed.pinned) pin
                      where pin <> all(survivor.pinned)
                         or (pin = 'marketing_opt_out' and absorbed.opt_out_set_at > survivor.opt_out_set_at)) as pins,
                survivor.status = 'new' and absorbed.status <> 'new' as passes_status,
                survivor.marketing_opt_out as own_opt_out,
                case when 'marketing_opt_out' = any(survivor.pinned) then survivor.opt_out_set_at end as own_opt_out_at
         from bustia.leads survivor, bustia.leads absorbed
         where survivor.id = $survivor and absorbed.id = $absorbed
         for no key update),
     journal as (
         insert into bustia.merges (survivor, absorbed, its_identities, survivors_identities, inherited, survivors_opt_out, survivors_opt_out_at)
         select $survivor, $absorbed, $its_identities::json, $survivors_identities::json,
                case when passes_status then pins || '{status}' else pins end, own_opt_out, own_opt_out_at
         from passing)
update bustia.leads survivor
set (phone, name, username, ad_id, ctwa_clid, marketing_opt_out) = (
        select phone, name, username, ad_id, ctwa_clid, marketing_opt_out
        from jsonb_populate_record(survivor, (select coalesce(jsonb_object_agg(pin, passing.row -> pin), '{}') from unnest(pins) pin))),
    pinned = array(select distinct unnest(survivor.pinned || pins) order by 1),
    opt_out_set_at = case when 'marketing_opt_out' = any(pins) then passing.opt_out_set_at else survivor.opt_out_set_at end,
    status = case when passes_status then passing.status else survivor.status end,
    updated_at = now(),
    revision = survivor.revision + 1
from passing
where survivor.id = $survivor
