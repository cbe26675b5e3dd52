-- The journal holds what was decided here, as the rows that the decisions left. Triggers note each such row in `facts`,
-- in the transaction that writes it, and a process then ships it to NATS. `processor/src/journal/tables.rs` lists the
-- tables, and says how their rows are put back.
--
-- Bustia's own sessions set `bustia.writer`: `deriving` while they store webhooks, `catching up` while they apply the
-- journal, and otherwise `deciding`.

create table bustia.facts (
    id bigint generated always as identity primary key,
    made_at timestamptz not null default clock_timestamp(),
    relation text not null,
    is_deletion boolean not null,
    rows text not null
);
alter table bustia.facts alter rows set storage external;

comment on table bustia.facts is 'Internal. Rows that were written or deleted, and have yet to be shipped to the journal.';
comment on column bustia.facts.id is 'Their order. Of two changes to one row, the later waits for the earlier to commit, and so has the higher id.';
comment on column bustia.facts.made_at is 'With the id, it names the fact even across a restore.';
comment on column bustia.facts.relation is 'The table.';
comment on column bustia.facts.is_deletion is 'Whether the rows were deleted.';
comment on column bustia.facts.rows is 'A JSON array of them.';

create table bustia.journal (
    only_row boolean primary key default true check (only_row),
    entry_at timestamptz,
    entry_seq bigint not null default 0,
    has_journal_in text,
    has_webhooks_in text,
    home json,
    copied_at timestamptz,
    refilled_at timestamptz,
    needs_snapshot boolean not null,
    snapshot_at timestamptz,
    snapshot_bytes bigint not null default 0,
    later_bytes bigint not null default 0,
    released_send_seq bigint
) with (fillfactor = 10);

comment on table bustia.journal is 'Internal. Where this database stands in its log.';
comment on column bustia.journal.only_row is 'There is one row.';
comment on column bustia.journal.entry_at is 'The last entry that it has. An entry is named by its time.';
comment on column bustia.journal.entry_seq is 'Where the journal''s stream then ended.';
comment on column bustia.journal.has_journal_in is 'The incarnation in which it was found to have the whole journal. Null until it first meets one.';
comment on column bustia.journal.has_webhooks_in is 'The same, for the webhooks that processors have acked.';
comment on column bustia.journal.home is 'The server and the address at which a log last served it.';
comment on column bustia.journal.copied_at is 'When it was found to be a copy. What it held then stays inert until take-over.';
comment on column bustia.journal.refilled_at is 'When NATS was last found to have lost entries.';
comment on column bustia.journal.needs_snapshot is 'Whether the journal lacks something that only a snapshot can give it.';
comment on column bustia.journal.snapshot_at is 'When the last snapshot ended. Null while one is unfinished.';
comment on column bustia.journal.snapshot_bytes is 'Its size.';
comment on column bustia.journal.later_bytes is 'The size of the entries since.';
comment on column bustia.journal.released_send_seq is 'Where it stood in the stream of calls that 0.2.0 kept. Null once that release''s streams have been read.';

-- A database that nothing has claimed is new, so the journal will have all of it from its first entry.
insert into bustia.journal (home, released_send_seq, needs_snapshot)
select case when origin <> '' then json_build_object('origin', origin, 'server_started_at', read_at, 'address', '') end, next_seq,
       (select namespace is not null from bustia.installation) or exists (table bustia.leads)
from bustia.send_journal;

alter table bustia.send_journal drop stream, drop next_seq, drop origin;
alter table bustia.send_journal rename read_at to looked_at;
alter table bustia.send_journal rename to sending;

comment on table bustia.sending is 'Internal. Shows that some processor is able to send.';
comment on column bustia.sending.looked_at is 'When one last looked for sends.';

-- It changes with a restore, a failover or a restart: whenever the database may have lost what it committed.
create function bustia.incarnation() returns text language plpgsql stable as $$
begin
    return concat_ws('/', extract(epoch from pg_postmaster_start_time()),
                     (select oid from pg_catalog.pg_database where datname = current_database()), to_regclass('bustia.journal')::oid);
end $$;

create table bustia.inherited_files (path text primary key);

comment on table bustia.inherited_files is 'Internal. The files that a copy of a database did not write, and so must not delete.';
comment on column bustia.inherited_files.path is 'In the media store.';

create table bustia.former_streams (stream text primary key, next_seq bigint not null, last_at timestamptz not null);

comment on table bustia.former_streams is 'Internal. Streams of webhooks that were lost, so that a rebuild knows what it lacks.';
comment on column bustia.former_streams.stream is 'When it was created.';
comment on column bustia.former_streams.next_seq is 'The sequence after the last that was stored from it.';
comment on column bustia.former_streams.last_at is 'When that was received.';

insert into bustia.former_streams
select stream, landmark_seq + 1, landmark_at from bustia.stream_progress where landmark_at is not null
order by landmark_at desc offset 1;

create table bustia.retried_letters (digest bytea primary key);

comment on table bustia.retried_letters is 'Internal. Dead letters that a retry stored. A restored database retries them again.';
comment on column bustia.retried_letters.digest is 'The letter''s.';

alter table bustia.destinations
    add saved_at timestamptz not null default now(),
    add heard_stream text not null default '',
    add heard int8multirange not null default '{}';

comment on column bustia.destinations.saved_at is 'When an operator last added or changed it.';
comment on column bustia.destinations.heard_stream is 'The stream that `heard` is about. It has heard all of any earlier one.';
comment on column bustia.destinations.heard is 'The webhooks whose events it is known to have heard, or that came before it did.';

update bustia.destinations set (heard_stream, heard) = (stream, applied)
from (select * from bustia.stream_progress order by landmark_at desc nulls last limit 1) latest;

alter table bustia.outbox add is_journaled boolean not null default false;

comment on column bustia.outbox.is_journaled is 'True if no webhook would give this event again, so that the journal must keep it.';

update bustia.outbox set is_journaled = true where not starts_with(order_key, 'replay ');
create unique index outbox_journaled on bustia.outbox (destination, event_id) where is_journaled;
create index messages_journaled on bustia.message_rows (wamid) where content_rank >= 50;

delete from bustia.incidents where kind = 'muted';
alter table bustia.incidents drop constraint incidents_kind_check,
    add constraint incidents_kind_check check (kind in ('removed', 'rewound', 'recreated', 'journal'));

-- A snapshot gives leads in the order of their ids, so a merged one can come before its survivor.
alter table bustia.leads alter constraint leads_merged_into_fkey deferrable;

-- A row from the journal is already what these three would make of it.
create or replace trigger follow_edit before update on bustia.leads for each row
    when (new.revision = old.revision and current_setting('bustia.writer', true) is distinct from 'catching up')
    execute function bustia.follow_edit();
create or replace trigger pin_edited_columns before update on bustia.leads for each row
    when (new.revision = old.revision and current_setting('bustia.writer', true) is distinct from 'catching up')
    execute function bustia.pin_edited_columns();
create or replace trigger weigh_consent before update on bustia.leads for each row
    when ((old.marketing_opt_out and not new.marketing_opt_out or new.consented_at is distinct from old.consented_at)
          and current_setting('bustia.writer', true) is distinct from 'catching up')
    execute function bustia.weigh_consent();

create function bustia.note_fact(relation text, is_deletion boolean, rows text) returns void language plpgsql as $$
declare
    writer text := coalesce(current_setting('bustia.writer', true), '');
begin
    if rows is not null and writer <> 'catching up' then
        insert into bustia.facts (relation, is_deletion, rows) values (relation, is_deletion, '[' || rows || ']');
        -- Bustia ships its own facts. For an edit in SQL, a processor must be woken.
        if writer = '' then
            perform pg_notify('bustia_queue', '');
        end if;
    end if;
end $$;

-- The functions below run as Bustia, since a CRM's role cannot write to the internal tables.
create function bustia.journal_row() returns trigger language plpgsql security definer set search_path = '' as $$
begin
    perform bustia.note_fact(tg_table_name, false, row_to_json(new)::text);
    return null;
end $$;

-- Its arguments are the columns of the table's key. The rest of a deleted row is not kept.
create function bustia.journal_deletion() returns trigger language plpgsql security definer set search_path = '' as $$
begin
    perform bustia.note_fact(tg_table_name, true, json_object_agg(key, value)::text)
    from json_each(row_to_json(old)) where key = any(tg_argv);
    return null;
end $$;

-- One fact for all that a statement inserts, for the tables that every new lead adds to.
create function bustia.journal_added() returns trigger language plpgsql security definer set search_path = '' as $$
begin
    perform bustia.note_fact(tg_table_name, false, string_agg(row_to_json(added)::text, ',')) from added;
    return null;
end $$;

-- Leads are read again, since a CRM's own trigger may have changed them in the meantime.
create function bustia.journal_added_leads() returns trigger language plpgsql security definer set search_path = '' as $$
begin
    perform bustia.note_fact('leads', false, string_agg(row_to_json(lead)::text, ','))
    from bustia.leads lead where id = any(array(select id from added));
    return null;
end $$;

-- What a webhook changes in a lead goes with the identities that it was derived from. Otherwise a catch-up, which
-- stores older webhooks after this fact, would derive the older values again.
create function bustia.journal_lead() returns trigger language plpgsql security definer set search_path = '' as $$
begin
    perform bustia.note_fact('leads', false, row_to_json(lead)::text) from bustia.leads lead where id = new.id;
    if current_setting('bustia.writer', true) = 'deriving' then
        perform bustia.note_fact('identities', false, string_agg(row_to_json(held)::text, ','))
        from bustia.identities held where person = new.id;
    end if;
    return null;
end $$;

-- Who is who. The times that every message moves on are left out, since the webhooks give them again.
create trigger journal_insert after insert on bustia.leads referencing new table as added
    execute function bustia.journal_added_leads();
create trigger journal_update after update on bustia.leads for each row
    when (new.revision = old.revision
          or (new.phone, new.name, new.username, new.address_book_name, new.status, new.source, new.external_id,
              new.merged_into, new.ad_id, new.ctwa_clid, new.marketing_opt_out, new.created_at, new.erased_at, new.pinned,
              new.opt_out_set_at, new.consented_at)
             is distinct from
             (old.phone, old.name, old.username, old.address_book_name, old.status, old.source, old.external_id,
              old.merged_into, old.ad_id, old.ctwa_clid, old.marketing_opt_out, old.created_at, old.erased_at, old.pinned,
              old.opt_out_set_at, old.consented_at))
    execute function bustia.journal_lead();

create trigger journal_insert after insert on bustia.identities referencing new table as added
    execute function bustia.journal_added();
create trigger journal_update after update on bustia.identities for each row
    when ((new.until, new.person, new.is_lead) <> (old.until, old.person, old.is_lead)
          or new.profile ->> 'calls' is distinct from old.profile ->> 'calls'
          or current_setting('bustia.writer', true) is distinct from 'deriving')
    execute function bustia.journal_row();
create trigger journal_delete after delete on bustia.identities for each row
    execute function bustia.journal_deletion('key', 'since');

create trigger journal_insert after insert on bustia.links referencing new table as added
    execute function bustia.journal_added();
-- A link's last use can decide whether a phone has changed hands, but only over weeks.
create trigger journal_update after update on bustia.links for each row
    when (date_trunc('day', new.last_at, 'UTC') <> date_trunc('day', old.last_at, 'UTC')
          or current_setting('bustia.writer', true) is distinct from 'deriving')
    execute function bustia.journal_row();
create trigger journal_delete after delete on bustia.links for each row
    execute function bustia.journal_deletion('key', 'other', 'evidence', 'account', 'at', 'other_at');

create function bustia.is_typed(profile json) returns boolean language sql immutable
return coalesce(profile ->> 'source' in ('api', 'import') or profile -> 'chosen_at' is not null, false);

create index phone_sightings_typed on bustia.phone_sightings (key, day, digest) where bustia.is_typed(profile);
create trigger journal_write after insert or update on bustia.phone_sightings for each row
    when (bustia.is_typed(new.profile)) execute function bustia.journal_row();
create trigger journal_delete after delete on bustia.phone_sightings for each row
    when (bustia.is_typed(old.profile)) execute function bustia.journal_deletion('key', 'day', 'digest');

-- Messages that the business recorded or sent, and those whose content was removed: ranks from 50.
create trigger journal_insert after insert on bustia.message_rows for each row
    when (new.content_rank >= 50) execute function bustia.journal_row();
create trigger journal_update after update of content_rank on bustia.message_rows for each row
    when (new.content_rank >= 50 and (new.content_rank, new.content_digest) <> (old.content_rank, old.content_digest))
    execute function bustia.journal_row();

create trigger journal_update after update on bustia.media for each row
    when (new.state <> old.state) execute function bustia.journal_row();
create trigger journal_delete after delete on bustia.media for each row
    when (old.state <> 'pending') execute function bustia.journal_deletion('wamid', 'position');

create trigger journal_update after update on bustia.dead_letter_rows for each row
    when (new.raw is null) execute function bustia.journal_row();

-- Events come and go in bulk, so a statement's worth of them is one fact.
create function bustia.journal_added_events() returns trigger language plpgsql security definer set search_path = '' as $$
begin
    perform bustia.note_fact('outbox', false, string_agg(row_to_json(added)::text, ',')) from added where is_journaled;
    return null;
end $$;

-- Removing a destination can delete a great many, so they go into facts of a bounded size.
create function bustia.journal_removed_events() returns trigger language plpgsql security definer set search_path = '' as $$
begin
    perform bustia.note_fact('outbox', true, string_agg(json_build_object('destination', destination, 'event_id', event_id)::text, ','))
    from removed where is_journaled group by id / 10000;
    return null;
end $$;

create trigger journal_insert after insert on bustia.outbox referencing new table as added
    execute function bustia.journal_added_events();
create trigger journal_update after update on bustia.outbox for each row
    when (new.is_journaled and (not old.is_journaled or (new.next_attempt_at is null) <> (old.next_attempt_at is null)))
    execute function bustia.journal_row();
create trigger journal_delete after delete on bustia.outbox referencing old table as removed
    execute function bustia.journal_removed_events();

create trigger journal_insert after insert on bustia.destinations for each row execute function bustia.journal_row();
create trigger journal_update after update on bustia.destinations for each row
    when ((new.saved_at, new.url, new.secret, new.types, new.is_gone, new.heard_stream, new.heard)
          <> (old.saved_at, old.url, old.secret, old.types, old.is_gone, old.heard_stream, old.heard))
    execute function bustia.journal_row();

create trigger journal_update after update on bustia.installation for each row
    when (new.swept_to is distinct from old.swept_to) execute function bustia.journal_row();

-- Of the rest, every row that is written is a fact. Where no key is given, only an erasure or retention deletes rows,
-- and those do so again after a restore.
do $$
declare
    name text;
    key text;
begin
    for name, key in values
        ('merges', 'id'), ('lead_changes', 'id'), ('lead_edits', 'lead_id'), ('tokens', 'name'), ('ended_sessions', 'id'),
        ('erasures', null), ('deleted_leads', null), ('erased_external_ids', null), ('send_rows', null),
        ('retried_letters', null), ('acknowledgements', null), ('business_numbers', null), ('former_streams', null)
    loop
        execute format('create trigger journal_write after insert or update on bustia.%I for each row
                        execute function bustia.journal_row()', name);
        if key is not null then
            execute format('create trigger journal_delete after delete on bustia.%I for each row
                            execute function bustia.journal_deletion(%L)', name, key);
        end if;
    end loop;
end $$;

create trigger journal_delete after delete on bustia.destinations for each row execute function bustia.journal_deletion('name');
