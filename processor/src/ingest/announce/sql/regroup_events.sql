-- Events that wait under a lead's former names, such as a phone or a lead that it absorbed, join its own order.
-- It waits for one that is being claimed or settled. Left behind, that one could be overtaken by those after it.
with former as (select person as lead, key as name from bustia.identities where person = any($leads)
                union all
                select merged_into, id::text from bustia.leads where merged_into = any($leads)),
waiting as (select id, lead from former, bustia.destinations, lateral (
                select id from bustia.outbox
                where destination = destinations.name and order_key = former.name and next_attempt_at is not null
                order by sequence, received_at, stream_seq, id for update) event)
-- Through a JSON object, since a join with `waiting` would read all of it for each row.
update bustia.outbox set order_key = (select jsonb_object_agg(id, lead) from waiting) ->> id::text, in_bulk = false
where id = any(array(select id from waiting))
