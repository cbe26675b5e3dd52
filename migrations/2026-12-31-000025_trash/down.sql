drop table bustia.erased_external_ids;
alter table bustia.media_trash drop was_copied;
