-- What a person set on the absorbed lead passes to the survivor, unless that has its own.
update bustia.leads survivor
set (phone, name, username, ad_id, ctwa_clid, marketing_opt_out) = (
        select phone, name, username, ad_id, ctwa_clid, marketing_opt_out
        from jsonb_populate_record(survivor, (select coalesce(jsonb_object_agg(pin, to_jsonb(absorbed) -> pin), '{}')
                                              from unnest(absorbed.pinned) pin where pin <> all(survivor.pinned)))),
    pinned = array(select distinct unnest(survivor.pinned || absorbed.pinned) order by 1),
    status = case survivor.status when 'new' then absorbed.status else survivor.status end,
    updated_at = now(),
    revision = survivor.revision + 1
from bustia.leads absorbed
where survivor.id = $survivor and absorbed.id = $absorbed
