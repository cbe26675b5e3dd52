insert into bustia.former_streams (stream, next_seq, last_at)
select stream, landmark_seq + 1, landmark_at from bustia.stream_progress
where stream <> $present and landmark_at is not null and strpos(stream, ' ') = 0
on conflict do nothing
