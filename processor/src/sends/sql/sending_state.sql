-- Trouble counts while it holds something up, or has only just been seen.
select (select count(*) from (select from bustia.send_rows where state = 'queued' limit $counted) queued) as waiting,
       (select min(created_at) from (select created_at from bustia.send_rows where state = 'queued' limit $counted) queued) as oldest,
       (select looked_at from bustia.sending) as looked_at,
       (select coalesce(json_agg(json_build_object('phone_number_id', phone_number_id, 'reason', trouble,
                                                   'needs_operator', needs_operator, 'only_paid', only_paid, 'since', troubled_since)), '[]')
        from bustia.senders sender
        where trouble is not null and (paused_until > now() or exists (
            select from bustia.send_rows where state = 'queued' and phone_number_id = sender.phone_number_id and is_paid >= only_paid))) as paused
