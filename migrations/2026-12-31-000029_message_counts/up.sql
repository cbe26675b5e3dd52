-- Rows are only ever added, so that processors never wait for each other here. A job sums them up.
create table bustia.message_counts (
    minute timestamptz not null,
    direction text not null,
    status text,
    failed_minute timestamptz,
    error_code integer,
    error_title text,
    count bigint not null
);
-- A publication of all tables would otherwise forbid deleting from it.
alter table bustia.message_counts replica identity full;
comment on table bustia.message_counts is 'How many recent messages there are of each kind, for the console. Sum the rows: some are negative.';
comment on column bustia.message_counts.minute is 'Of the message, by Meta''s time.';
comment on column bustia.message_counts.direction is 'As in messages.';
comment on column bustia.message_counts.status is 'As in messages.';
comment on column bustia.message_counts.failed_minute is 'When they failed, if they did.';
comment on column bustia.message_counts.error_code is 'Meta''s code, if they failed.';
comment on column bustia.message_counts.error_title is 'Meta''s name for that code.';
comment on column bustia.message_counts.count is 'What this row adds to the sum.';

-- A trigger for each kind of statement is written from one query, since each sees other transition tables.
do $do$
declare
    columns constant text := 'occurred_at, direction, status, failed_at, error_code, errors, type';
    counting constant text := $$
        insert into bustia.message_counts
        select date_trunc('minute', occurred_at), direction, status,
               case when status = 'failed' then date_trunc('minute', coalesce(failed_at, occurred_at)) end,
               case when status = 'failed' then error_code end,
               case when status = 'failed' then substring(errors from '"title": ?"([^"]{1,200})"') end, sum(change)
        from (%s) changed
        where greatest(occurred_at, failed_at) > now() - interval '2 days' and coalesce(type, '') not in ('edit', 'revoke', 'reaction')
        group by 1, 2, 3, 4, 5, 6 having sum(change) <> 0$$;
    added constant text := format('select %s, 1 as change from new_rows', columns);
    removed constant text := format('select %s, -1 as change from old_rows', columns);
    kind record;
begin
    for kind in values ('insert', 'new table as new_rows', added),
                       ('delete', 'old table as old_rows', removed),
                       ('update', 'new table as new_rows old table as old_rows', added || ' union all ' || removed)
    loop
        execute format('create function bustia.count_%s() returns trigger language plpgsql security definer set search_path = pg_catalog, pg_temp as %L',
                       kind.column1, format('begin %s; return null; end', format(counting, kind.column3)));
        execute format('create trigger count_%1$s after %1$s on bustia.message_rows referencing %2$s for each statement execute function bustia.count_%1$s()',
                       kind.column1, kind.column2);
    end loop;
    -- Meta gives up on a message after 30 days, so none that is older has failed lately.
    execute format(counting, format($$select %s, 1 as change from bustia.message_rows where occurred_at > now() - interval '32 days'$$, columns));
end $do$;
