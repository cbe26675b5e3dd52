create table bustia.lead_changes (id bigint generated always as identity primary key, lead_id bigint not null);
comment on table bustia.lead_changes is 'Internal. Changes to leads that a processor has yet to announce as lead.updated.';
comment on column bustia.lead_changes.id is 'Rises.';
comment on column bustia.lead_changes.lead_id is 'The lead.';

-- These functions run as Bustia, since a CRM's role cannot write to the internal tables.
create function bustia.note_change() returns trigger language plpgsql security definer set search_path = '' as $$
begin
    if exists (select from bustia.destinations where 'lead.updated' = any(types)) then
        insert into bustia.lead_changes (lead_id) values (new.id);
        perform pg_notify('bustia_queue', '');
    end if;
    return null;
end $$;

create trigger note_change after update on bustia.leads for each row
    when ((new.phone, new.name, new.username, new.address_book_name, new.status, new.source, new.external_id, new.ad_id,
           new.ctwa_clid, new.marketing_opt_out)
          is distinct from
          (old.phone, old.name, old.username, old.address_book_name, old.status, old.source, old.external_id, old.ad_id,
           old.ctwa_clid, old.marketing_opt_out)
          and current_setting('bustia.muted', true) is distinct from 'on')
    execute function bustia.note_change();

create table bustia.deleted_leads (id bigint primary key, deleted_at timestamptz not null);
create index deleted_leads_by_time on bustia.deleted_leads (deleted_at, id);
comment on table bustia.deleted_leads is 'Internal. The ids of leads that an erasure deleted, for those who poll.';
comment on column bustia.deleted_leads.id is 'The id that it had.';
comment on column bustia.deleted_leads.deleted_at is 'Stands in for its updated_at.';

insert into bustia.deleted_leads
select distinct erased::bigint, now() from bustia.erasures, jsonb_array_elements_text(record -> 'lead_ids') erased
where not exists (select from bustia.leads where id = erased::bigint);

-- Whoever polls by updated_at must not pass a change that has yet to commit. So a transaction first takes a lock,
-- which blocks nobody, and whose number is the time. Every role can see it in pg_locks: see settled_before.sql.
create function bustia.stamp_change() returns trigger language plpgsql security definer set search_path = '' as $$
begin
    if current_setting('bustia.changing_leads', true) is distinct from 'on' then
        perform pg_advisory_xact_lock_shared(1651864437, floor(extract(epoch from clock_timestamp() - '2020-01-01Z'))::integer);
        perform set_config('bustia.changing_leads', 'on', true);
    end if;
    if tg_op = 'DELETE' then
        insert into bustia.deleted_leads values (old.id, clock_timestamp())
        on conflict (id) do update set deleted_at = excluded.deleted_at;
        return old;
    end if;
    new.updated_at := clock_timestamp();
    return new;
end $$;

create trigger stamp_change before insert or update or delete on bustia.leads for each row execute function bustia.stamp_change();

comment on column bustia.leads.updated_at is 'When the row last changed, by the database''s clock. It cannot be set.';
create index leads_by_update on bustia.leads (updated_at, id);
create index conversations_by_number on bustia.conversations (phone_number_id, last_message_at, lead_id);
