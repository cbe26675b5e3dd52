-- A batch names thousands of people, which is more advisory locks than PostgreSQL has room for. So a lock is a row
-- that a transaction inserts and at once deletes: whoever inserts the same id waits until that transaction ends.
create unlogged table bustia.person_locks (id bigint primary key);

comment on table bustia.person_locks is 'Internal. Always empty. Transactions that store webhooks lock people through its key.';
comment on column bustia.person_locks.id is 'A person, or the hash of an identity key that nobody holds yet.';

create function bustia.lock_ids(keys text[]) returns table (id bigint) language sql stable as $$
    select distinct coalesce(person, hashtextextended(named, 0))
    from unnest(keys) named left join lateral (select person from bustia.identities where key = named offset 0) holder on true
$$;

-- Locks everyone who ever held one of the keys. The ids are sorted, so two callers cannot deadlock.
create function bustia.lock_people(keys text[]) returns void language plpgsql as $$
declare
    wanted bigint[] := array(select id from bustia.lock_ids(keys) order by id);
    held bigint[];
    inserted tid[];
begin
    loop
        begin
            with taken as (insert into bustia.person_locks select unnest(wanted) returning ctid)
            select array_agg(ctid) into inserted from taken;
            delete from bustia.person_locks where ctid = any(inserted);

            held := wanted;
            wanted := array(select id from bustia.lock_ids(keys) order by id);
            exit when wanted = held;
            -- Whoever was waited for gave a key its first holder, or a person their lead. Leaving the block by an
            -- error lets go of all the locks, so that they can be taken again in order.
            raise sqlstate 'BU001';
        exception when sqlstate 'BU001' then
            null;
        end;
    end loop;
end $$;
