alter table bustia.stream_progress add landmark_seq bigint, add landmark_at timestamptz;

comment on column bustia.stream_progress.applied is 'The sequences that were committed, erased or reported lost.';
comment on column bustia.stream_progress.landmark_seq is 'The highest sequence that was committed.';
comment on column bustia.stream_progress.landmark_at is 'When the stream received it. A stream that now says otherwise was rewound.';

create table bustia.incidents (
    id              bigint generated always as identity primary key,
    kind            text not null check (kind in ('removed', 'rewound', 'recreated', 'muted')),
    webhooks        bigint,
    since           timestamptz,
    until           timestamptz,
    noticed_at      timestamptz not null default now(),
    acknowledged_at timestamptz
);

create index incidents_standing on bustia.incidents (id) where acknowledged_at is null;

comment on table bustia.incidents is 'Internal. Webhooks that were lost, or stored without their events.';
comment on column bustia.incidents.id is 'Rises.';
comment on column bustia.incidents.kind is 'What happened to them.';
comment on column bustia.incidents.webhooks is 'How many, if that is known. For a rewind, how many at most.';
comment on column bustia.incidents.since is 'They were received after this, if that is known.';
comment on column bustia.incidents.until is 'They were received before this, if that is known.';
comment on column bustia.incidents.noticed_at is 'When it was found out.';
comment on column bustia.incidents.acknowledged_at is 'When `alarms ack` was run. Until then its alarm stands.';

create table bustia.acknowledgements (
    alarm text not null,
    cause text not null,
    primary key (alarm, cause)
);

comment on table bustia.acknowledgements is 'Internal. Troubles that go on, and that an operator has seen.';
comment on column bustia.acknowledgements.alarm is 'The alarm that it would raise.';
comment on column bustia.acknowledgements.cause is 'Names one occurrence, so that the next raises the alarm again.';

create index account_notices_by_field on bustia.notices (field, last_seen_at) where about_account;
create index media_retried on bustia.media (attempts) where state = 'pending' and last_error is not null;
