insert into bustia.stream_progress as stored (stream, applied, landmark_seq, landmark_at)
select $stream, range_agg(int8range(first, beyond)), $landmark_seq, $landmark_at from unnest($first, $beyond) run (first, beyond)
on conflict (stream) do update
set applied = stored.applied + excluded.applied,
    landmark_seq = greatest(stored.landmark_seq, excluded.landmark_seq),
    landmark_at = case when excluded.landmark_seq > coalesce(stored.landmark_seq, 0) then excluded.landmark_at else stored.landmark_at end
