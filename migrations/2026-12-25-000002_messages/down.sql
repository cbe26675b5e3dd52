drop view bustia.dead_letters, bustia.group_statuses, bustia.activities, bustia.messages;
drop table bustia.dead_letter_rows, bustia.notices, bustia.group_status_rows, bustia.message_rows;
