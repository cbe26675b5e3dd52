-- The calls that were under way all meet the same trouble, so only the first slows the number down.
insert into bustia.senders as stored
values ($number, $reason, $needs_operator, $came_in_status, now(), clock_timestamp(), clock_timestamp() + make_interval(secs => $seconds),
        $seconds, $slowed_to, now() + interval '1 minute', $only_paid)
on conflict (phone_number_id, only_paid) do update
set (trouble, needs_operator, came_in_status, troubled_at, probe_seconds)
  = (excluded.trouble, excluded.needs_operator, excluded.came_in_status, excluded.troubled_at, excluded.probe_seconds),
    paused_until = greatest(excluded.paused_until, case when stored.trouble is not null then stored.paused_until end),
    troubled_since = case when stored.trouble is null then now() else stored.troubled_since end,
    slowed_until = case when excluded.slowed_to is null then stored.slowed_until else excluded.slowed_until end,
    slowed_to = case when excluded.slowed_to is null then stored.slowed_to
                     when stored.slowed_to is null or stored.slowed_until < now() then excluded.slowed_to
                     when stored.trouble is null then greatest(stored.slowed_to / 2, 1)
                     else stored.slowed_to end
