-- Writes what ingest derived. A column that a person or a CRM set is named in `pinned`, and stays.
insert into bustia.leads as stored
    (id, source, phone, name, username, ad_id, ctwa_clid, marketing_opt_out, address_book_name, last_inbound_at, created_at,
     last_ad_id, last_ctwa_clid, last_ad_at)
select * from unnest($id, $source, $phone, $name, $username, $ad_id, $ctwa_clid, $marketing_opt_out, $address_book_name,
                     $last_inbound_at, $created_at, $last_ad_id, $last_ctwa_clid, $last_ad_at)
on conflict (id) do update set
    phone = case when 'phone' = any(stored.pinned) then stored.phone else excluded.phone end,
    name = case when 'name' = any(stored.pinned) then stored.name else excluded.name end,
    username = case when 'username' = any(stored.pinned) then stored.username else excluded.username end,
    ad_id = case when 'ad_id' = any(stored.pinned) then stored.ad_id else excluded.ad_id end,
    ctwa_clid = case when 'ctwa_clid' = any(stored.pinned) then stored.ctwa_clid else excluded.ctwa_clid end,
    marketing_opt_out = case when 'marketing_opt_out' = any(stored.pinned) then stored.marketing_opt_out else excluded.marketing_opt_out end,
    address_book_name = excluded.address_book_name,
    last_inbound_at = excluded.last_inbound_at,
    (last_ad_id, last_ctwa_clid, last_ad_at) = (excluded.last_ad_id, excluded.last_ctwa_clid, excluded.last_ad_at),
    created_at = excluded.created_at,
    updated_at = now(),
    revision = stored.revision + 1
-- A redelivery writes nothing.
where (excluded.address_book_name, excluded.last_inbound_at, excluded.created_at, excluded.last_ad_id, excluded.last_ctwa_clid, excluded.last_ad_at)
      is distinct from (stored.address_book_name, stored.last_inbound_at, stored.created_at, stored.last_ad_id, stored.last_ctwa_clid, stored.last_ad_at)
   or (excluded.phone is distinct from stored.phone and 'phone' <> all(stored.pinned))
   or (excluded.name is distinct from stored.name and 'name' <> all(stored.pinned))
   or (excluded.username is distinct from stored.username and 'username' <> all(stored.pinned))
   or (excluded.ad_id is distinct from stored.ad_id and 'ad_id' <> all(stored.pinned))
   or (excluded.ctwa_clid is distinct from stored.ctwa_clid and 'ctwa_clid' <> all(stored.pinned))
   or (excluded.marketing_opt_out is distinct from stored.marketing_opt_out and 'marketing_opt_out' <> all(stored.pinned))
returning id
