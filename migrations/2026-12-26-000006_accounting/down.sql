drop index bustia.account_notices_by_field, bustia.media_retried;
drop table bustia.acknowledgements, bustia.incidents;
alter table bustia.stream_progress drop landmark_seq, drop landmark_at;
