drop table bustia.turn_messages;
alter table bustia.destinations drop quiet_for_ms;
