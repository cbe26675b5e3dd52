drop function bustia.lock_people, bustia.lock_ids;
drop table bustia.person_locks;
