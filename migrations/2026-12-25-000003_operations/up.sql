create table bustia.installation (
    only_row          boolean primary key default true check (only_row),
    namespace         text,
    purged_before     timestamptz,
    nats_alarm_raised boolean not null default false
);

insert into bustia.installation default values;

comment on table bustia.installation is 'Internal. One row about this database.';
comment on column bustia.installation.only_row is 'Keeps it to one row.';
comment on column bustia.installation.namespace is 'The namespace that first used this database. Any other is refused.';
comment on column bustia.installation.purged_before is 'Retention''s horizon: no ingest path stores anything older.';
comment on column bustia.installation.nats_alarm_raised is 'Whether the loss of NATS was announced. Other alarms keep this state in NATS.';

create table bustia.stream_progress (
    stream  text primary key,
    applied int8multirange not null
);

comment on table bustia.stream_progress is 'Internal. What this database holds of each stream. What is acked and missing here was lost in a restore.';
comment on column bustia.stream_progress.stream is 'The stream''s creation time, since sequences restart with the stream.';
comment on column bustia.stream_progress.applied is 'The sequences that were committed.';

create table bustia.traffic (
    minute   timestamptz primary key,
    messages bigint not null,
    statuses bigint not null,
    leads    bigint not null
);

comment on table bustia.traffic is 'Internal. Live traffic of the last two days, for the console''s charts.';
comment on column bustia.traffic.minute is 'When it was committed.';
comment on column bustia.traffic.messages is 'New messages.';
comment on column bustia.traffic.statuses is 'Statuses of messages that changed.';
comment on column bustia.traffic.leads is 'New leads.';
