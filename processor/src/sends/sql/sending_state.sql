-- Trouble counts while it holds something up, or has only just been seen.
select (select count(*) from (select from bustia.send_rows where state = 'queued' limit $counted) queued) as waiting,
       (select min(created_at) from (select created_at from bustia.send_rows where state = 'queued' limit $counted) queued) as oldest,
       exists (select from bustia.send_rows) as has_any,
       (select looked_at from bustia.sending) as looked_at,
       (select coalesce(json_agg(json_build_object('phone_number_id', phone_number_id, 'reason', trouble,
                                                   'needs_operator', needs_operator, 'only_paid', only_paid, 'since', troubled_since)), '[]')
        from bustia.senders sender
        where trouble is not null and (paused_until > now() or exists (
            select from bustia.send_rows where state = 'queued' and phone_number_id = sender.phone_number_id and is_paid >= only_paid))) as paused,
       -- Judged by those that were tried last, so that the warning ends soon after the cause. A status can fail a
       -- send hours after its call, and the sends that went with it then count too.
       (with failures as (select phone_number_id as number, coalesce(called_at, due_at) as at, state, reason from bustia.send_rows
                          where state = 'failed' and due_at > now() - interval '1 hour' order by due_at desc limit 2000)
        select coalesce(json_agg(judged order by phone_number_id), '[]')
        from (select number as own, least(min(at), now() - interval '1 hour') as since from failures group by number) numbers, lateral (
            select own as phone_number_id, count(*) as ended, count(*) filter (where state = 'failed') as failed,
                   mode() within group (order by reason) filter (where state = 'failed') as reason
            from (select at, state, reason from failures where number = own
                  union all
                  (select called_at, state, reason from bustia.send_rows
                   where phone_number_id = own and called_at >= since and state in ('accepted', 'unknown')
                   order by called_at desc limit 2000)
                  order by at desc limit 2000) latest) judged
        where failed >= 10 and failed * 2 > ended) as failing
