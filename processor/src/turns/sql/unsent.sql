-- What the business has said, and is not yet a message: still queued, or accepted a moment ago.
select id from (
    select id, created_at, state, needs_follow_up, phone_number_id from bustia.send_rows where lead_id = $lead
    union
    select id, created_at, state, needs_follow_up, phone_number_id from bustia.identities,
         lateral (select * from bustia.send_rows where party = key and created_at > since and created_at <= until offset 0) sent
    where person = $lead) theirs
where phone_number_id = $number and (state = 'queued' or (state = 'accepted' and needs_follow_up))
order by created_at desc limit $limit
