-- A number is well again once a call that was made since its trouble has got through.
update bustia.senders set trouble = null
where (phone_number_id, only_paid) in (
    select phone_number_id, only_paid from bustia.senders sender
    where trouble is not null and exists (
        select from bustia.send_rows
        where phone_number_id = sender.phone_number_id and called_at > troubled_at and state = 'accepted'
          and (has_status or not came_in_status) and (is_paid or not only_paid))
    for update skip locked)
