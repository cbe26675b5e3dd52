-- Those beyond the limit on bytes come without their content, to show that they are still there.
select id, case when is_whole then event_id end as event_id, case when is_whole then payload end as payload,
       case when is_whole then body end as body, case when is_whole then signature end as signature
from (select *, sum(size) over (rows unbounded preceding) - size < $bytes as is_whole
      from unnest($id) wanted (wanted_id),
           lateral (select *, octet_length(payload) + coalesce(octet_length(body), 0) as size
                    from bustia.outbox where id = wanted_id and next_attempt_at is not null offset 0) event) sized
