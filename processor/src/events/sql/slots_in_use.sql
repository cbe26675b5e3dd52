-- How many requests a destination can have in flight now. A claim keeps its slots until it has fewer events left.
select coalesce(sum(slots), 0)::bigint as by_all, coalesce(sum(slots) filter (where in_bulk), 0)::bigint as by_bulk
from (select least(count(*), max(slots)) as slots, bool_or(in_bulk) as in_bulk
      from (select claim, slots, in_bulk, next_attempt_at from bustia.outbox
            where destination = $destination and claim is not null offset 0) claimed
      where next_attempt_at > now() group by claim) claims
