-- A lead is locked by its own id, since a correction can take its keys away while another waits for them.
drop function bustia.lock_people;

-- Locks the people, and everyone who ever held one of the keys. The ids are sorted, so two callers cannot deadlock.
create function bustia.lock_people(keys text[], people bigint[] default '{}') returns void language plpgsql as $$
declare
    wanted bigint[] := array(select id from bustia.lock_ids(keys) union select unnest(people) order by 1);
    held bigint[];
    inserted tid[];
begin
    loop
        begin
            with taken as (insert into bustia.person_locks select unnest(wanted) returning ctid)
            select array_agg(ctid) into inserted from taken;
            delete from bustia.person_locks where ctid = any(inserted);

            held := wanted;
            wanted := array(select id from bustia.lock_ids(keys) union select unnest(people) order by 1);
            exit when wanted = held;
            -- Whoever was waited for gave a key another holder, or a person their lead. Leaving the block by an
            -- error lets go of all the locks, so that they can be taken again in order.
            raise sqlstate 'BU001';
        exception when sqlstate 'BU001' then
            null;
        end;
    end loop;
end $$;
