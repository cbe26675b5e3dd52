-- The events of a revived lead, and of those merged into it, had joined the survivor's order. They return to its own.
update bustia.outbox set order_key = $lead::text, place = default
where lead_id = any(array(select id from bustia.leads where id = $lead or merged_into = $lead))
  and next_attempt_at is not null and not starts_with(order_key, $replayed)
