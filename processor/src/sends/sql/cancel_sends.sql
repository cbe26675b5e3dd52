update bustia.send_rows set state = 'cancelled', needs_follow_up = true
where id = any(array(
    select id from bustia.send_rows
    where state = 'queued' and claim is null and coalesce(id = any($ids), true)
      and ($callback_data::text is null or content ->> $member = $callback_data)
    order by created_at limit $limit for update))
