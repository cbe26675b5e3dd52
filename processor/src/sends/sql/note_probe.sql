-- A probe that a status refuses leaves a failed message behind, so the longer that lasts the rarer they get.
update bustia.senders
set paused_until = now() + greatest(make_interval(secs => probe_seconds),
                                    case when came_in_status then least((now() - troubled_since) / 4, interval '10 minutes') end)
where phone_number_id = $number and only_paid = $only_paid
