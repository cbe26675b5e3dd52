-- Events that wait under a lead's former names, such as a phone or a lead that it absorbed, join its own order.
with former as (select person as lead, key as name from bustia.identities where person = any($leads)
                union all
                select merged_into, id::text from bustia.leads where merged_into = any($leads)),
waiting as (select event.id, lead from former, bustia.destinations, bustia.outbox event
            where destination = destinations.name and order_key = former.name and next_attempt_at is not null
            for update of event skip locked)
update bustia.outbox set order_key = lead::text, in_bulk = false from waiting where outbox.id = waiting.id
