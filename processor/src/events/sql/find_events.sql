-- The waiting events at some places, which are in order. The first few are read whole, to save a round trip.
select id, place, order_key, in_bulk, type = 'turn.ready' as is_turn,
       received_at, stream_seq, created_at, next_attempt_at, attempts, sequence,
       case when is_whole then event_id end as event_id, case when is_whole then payload end as payload,
       case when is_whole then body end as body, case when is_whole then signature end as signature
from (select *, row_number() over so_far <= $whole and sum(size) over so_far - size < $bytes as is_whole
      from (select event.*, octet_length(payload) + coalesce(octet_length(body), 0) as size
            from unnest($first, $beyond) unread (first, beyond),
                 lateral (select * from bustia.outbox
                          where destination = $name and next_attempt_at is not null and place >= first and place < beyond
                          order by place limit $limit) event
            limit $limit) found
      window so_far as (rows unbounded preceding)) sized
