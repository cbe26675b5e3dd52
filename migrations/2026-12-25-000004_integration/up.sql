create table bustia.destinations (
    name   text primary key,
    url    text not null,
    secret text not null,
    types  text[] not null
);

comment on table bustia.destinations is 'Internal. Where events go. It holds secrets: grant it to nobody.';
comment on column bustia.destinations.name is 'What the destinations commands take.';
comment on column bustia.destinations.url is 'Where events are posted.';
comment on column bustia.destinations.secret is 'The Standard Webhooks signing secret.';
comment on column bustia.destinations.types is 'The event types that it wants.';

-- No foreign key to destinations: it would make every ingest transaction lock the same row.
create table bustia.outbox (
    id              bigint generated always as identity primary key,
    event_id        text not null,
    destination     text not null,
    type            text not null,
    is_bulk         boolean not null,
    lead_id         bigint,
    wamid           text collate "C",
    party           text collate "C",
    payload         text not null,
    created_at      timestamptz not null default now(),
    attempts        integer not null default 0,
    next_attempt_at timestamptz default now(),
    last_error      text
);

create index outbox_due on bustia.outbox (destination, is_bulk, next_attempt_at, id) where next_attempt_at is not null;
create index outbox_exhausted on bustia.outbox (destination, id) where next_attempt_at is null;

comment on table bustia.outbox is 'Internal. Events not yet delivered, one row for each destination.';
comment on column bustia.outbox.id is 'The delivery.';
comment on column bustia.outbox.event_id is 'The webhook-id header: the same on every attempt and for every destination.';
comment on column bustia.outbox.destination is 'Its name.';
comment on column bustia.outbox.type is 'The event type.';
comment on column bustia.outbox.is_bulk is 'Status changes queue apart, so that a campaign delays nothing else.';
comment on column bustia.outbox.lead_id is 'Whom it concerns, for export and erasure.';
comment on column bustia.outbox.wamid is 'Which message it concerns, for export and erasure.';
comment on column bustia.outbox.party is 'Whom it concerns if they have no lead, for export and erasure.';
comment on column bustia.outbox.payload is 'The body to post.';
comment on column bustia.outbox.created_at is 'When it was committed.';
comment on column bustia.outbox.attempts is 'Attempts begun.';
comment on column bustia.outbox.next_attempt_at is 'When it is due. Null once attempts are exhausted.';
comment on column bustia.outbox.last_error is 'Why the last attempt failed.';

create table bustia.media (
    wamid           text collate "C" primary key,
    media_id        text not null,
    mime_type       text,
    filename        text,
    sha256          text,
    path            text not null,
    state           text not null default 'pending' check (state in ('pending', 'stored', 'failed')),
    size            bigint,
    occurred_at     timestamptz not null,
    attempts        integer not null default 0,
    next_attempt_at timestamptz not null default now(),
    last_error      text,
    token_refused   boolean not null default false
);

create index media_due on bustia.media (next_attempt_at) where state = 'pending';
create index media_token_refused on bustia.media (wamid) where token_refused;

comment on table bustia.media is 'The file of each media message, and how far its copy has come.';
comment on column bustia.media.wamid is 'The message.';
comment on column bustia.media.media_id is 'Meta''s id, which lasts 7 days.';
comment on column bustia.media.mime_type is 'As the sender declared it.';
comment on column bustia.media.filename is 'As the sender named it. Never used as a path.';
comment on column bustia.media.sha256 is 'Meta''s checksum; in hex once stored.';
comment on column bustia.media.path is 'The file''s place under BUSTIA_MEDIA_STORE.';
comment on column bustia.media.state is 'pending, stored or failed.';
comment on column bustia.media.size is 'In bytes, once stored.';
comment on column bustia.media.occurred_at is 'Meta''s time for the message.';
comment on column bustia.media.attempts is 'Attempts begun.';
comment on column bustia.media.next_attempt_at is 'When a pending copy is due.';
comment on column bustia.media.last_error is 'Why the last attempt failed.';
comment on column bustia.media.token_refused is 'Whether Meta refused the Graph token on the last attempt.';
