update bustia.media
set claim = $claim, attempts = attempts + 1, next_attempt_at = now() + make_interval(secs => $seconds)
where (wamid, position) in (select wamid, position from bustia.media where state = 'pending' and next_attempt_at <= now()
                            order by next_attempt_at limit $limit for update skip locked)
returning *
