-- Events that wait under a lead's former names, such as a phone or a lead that it absorbed, join its own order. The new
-- places tell the owners of their destinations.
with absorbed as (select merged_into as lead, id from bustia.leads where merged_into = any($leads)),
waiting as (
    select event.id, person as lead from bustia.identities,
        lateral (select id from bustia.outbox where party = key and order_key = key offset 0) event
    where person = any($leads)
    union
    select event.id, lead from absorbed,
        lateral (select id from bustia.outbox where lead_id = absorbed.id and not starts_with(order_key, $replayed) offset 0) event
    union
    -- One with no lead of its own, as a forwarded webhook is, took the name that its party's lead then had.
    select event.id, person from bustia.identities,
        lateral (select id, order_key from bustia.outbox where party = key offset 0) event
    where person = any(array(select lead from absorbed)) and order_key in (select id::text from absorbed))
-- Through a JSON object, since a join with `waiting` would read all of it for each row.
update bustia.outbox set order_key = (select jsonb_object_agg(id, lead) from waiting) ->> id::text, place = default
where id = any(array(select id from waiting))
