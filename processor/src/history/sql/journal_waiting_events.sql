update bustia.outbox set is_journaled = true
where id in (select distinct on (destination, event_id) id from bustia.outbox where stream_seq is not null
             order by destination, event_id, is_journaled desc)
  and not is_journaled
