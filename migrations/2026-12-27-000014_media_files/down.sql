delete from bustia.media where position > 0;
alter table bustia.media drop position, drop offered_at, add primary key (wamid);
drop index bustia.media_failed;
