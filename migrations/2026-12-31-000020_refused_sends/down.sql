drop index bustia.sends_failed;
delete from bustia.senders where only_paid;
alter table bustia.senders drop only_paid, add primary key (phone_number_id);
alter table bustia.send_rows drop is_paid, drop refused_wamids;
create index sends_queued on bustia.send_rows (phone_number_id, is_bulk, created_at) where state = 'queued';
