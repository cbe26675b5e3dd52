drop view bustia.sends;
drop table bustia.send_rows, bustia.senders, bustia.send_journal;
