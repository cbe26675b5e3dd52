-- A living lead takes from its old row what people set. A lead that is merged into it comes back whole.
with old as (select survivor, columns::jsonb, lead.*
             from unnest($survivor, $columns) old (survivor, columns), jsonb_populate_record(null::bustia.leads, columns::jsonb) lead),
     merged as (insert into bustia.leads
                select lead.* from old, jsonb_populate_record(null::bustia.leads, columns || jsonb_build_object('merged_into', survivor)) lead
                where old.id <> survivor
                on conflict do nothing)
update bustia.leads stored
set (external_id, status, source, pinned, opt_out_set_at) = (old.external_id, old.status, old.source, old.pinned, old.opt_out_set_at),
    consented_at = old.consented_at,
    (phone, name, username, address_book_name, ad_id, ctwa_clid, marketing_opt_out) = (
        select phone, name, username, address_book_name, ad_id, ctwa_clid, marketing_opt_out
        from jsonb_populate_record(stored, (select coalesce(jsonb_object_agg(key, value), '{}') from jsonb_each(columns)
                                            where key = any(old.pinned)))),
    updated_at = now(),
    revision = stored.revision + 1
from old where stored.id = old.id and old.id = survivor
