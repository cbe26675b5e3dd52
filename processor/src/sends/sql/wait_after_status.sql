update bustia.send_rows set due_at = now() + make_interval(secs => $seconds), is_paid = is_paid or $is_paid
where id = $id and state = 'queued' and claim is null
