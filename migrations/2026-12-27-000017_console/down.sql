drop table bustia.ended_sessions;
alter table bustia.message_rows drop status_seqs;
