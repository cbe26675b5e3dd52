-- The first open send of each recipient, if their allowance has room. Meta's is 45 messages, refilled by one every
-- 6 s; 263 s is 44 of those, less a second for the time that a call takes to arrive.
with chosen as (
    select id, greatest(free_at, now()) + interval '6 seconds' as free_at
    from bustia.send_rows send,
         lateral (select max(pair_free_at) as free_at from bustia.send_rows
                  where party = send.party and pair_free_at > now() and phone_number_id || '' = $number) pair
    where state = 'queued' and phone_number_id = $number and claim is null and due_at <= now() and expires_at > now()
      and is_paid between $least_paid and $most_paid
      and ($with_fresh_codes or shown_content is null or created_at < now() - interval '10 minutes')
      -- One that a status put back waits until its trouble is on record.
      and not needs_follow_up
      -- A copy of the database makes none that it inherited. Nor does one that could not read all of its journal.
      and created_at > coalesce((select copied_at from bustia.journal), '-infinity')
      and created_at > coalesce((select max(noticed_at) from bustia.incidents where kind = 'journal' and acknowledged_at is null), '-infinity')
      and coalesce(free_at <= now() + interval '263 seconds', true)
      -- The concatenations keep the planner to the indexes on one recipient.
      and not exists (select from bustia.send_rows earlier
                      where earlier.order_key = send.order_key and earlier.created_at < send.created_at
                        and (earlier.state = 'queued' or earlier.holds_until > now()) and earlier.phone_number_id || '' = $number
                        -- While paid messages are held, a reply passes them.
                        and ($most_paid or not earlier.is_paid or earlier.claim is not null or earlier.state <> 'queued'))
    order by is_bulk, created_at limit $limit
    for update of send skip locked)
update bustia.send_rows send
set claim = $claim, calls = calls + 1, has_status = false, called_at = now(), pair_free_at = free_at, due_at = now() + make_interval(secs => $seconds)
from chosen where send.id = chosen.id
returning send.id, calls, lead_id, recipient, phone_number_id, content, error_code
