drop function bustia.count_insert, bustia.count_update, bustia.count_delete cascade;
drop table bustia.message_counts;
