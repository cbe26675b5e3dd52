-- A destination has heard every stored webhook of which no event waits for it. Of a long queue only the start is noted.
with latest as (select stream, applied from bustia.stream_progress order by landmark_at desc nulls last limit 1),
fresh as materialized (
    -- A database that is still catching up from the archive has gaps, which were heard all the same.
    select name, stream, applied + case when heard_stream = stream then heard * int8multirange(int8range(0, coalesce(upper(applied), 0))) else '{}' end - case
        when count < $most_gaps then coalesce(gaps, '{}')
        else (select int8multirange(int8range(min(stream_seq), null)) from bustia.outbox where destination = name and not is_journaled)
        end as heard
    from latest, bustia.destinations, lateral (
        select count(*), range_agg(int8range(stream_seq, stream_seq + 1)) as gaps
        from (select stream_seq from bustia.outbox
              where destination = name and not is_journaled and stream_seq is not null limit $most_gaps) some_waiting) waiting
    where name = $name or $name is null)
update bustia.destinations set (heard_stream, heard) = (stream, fresh.heard)
from fresh
where destinations.name = fresh.name and (heard_stream, destinations.heard) <> (stream, fresh.heard)
