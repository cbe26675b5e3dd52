create table bustia.archive (
    only_row      boolean primary key default true check (only_row),
    stream        text not null default '',
    next_seq      bigint not null default 0,
    first_segment bigint not null default 1,
    last_segment  bigint not null default 0,
    webhooks      bigint not null default 0,
    bytes         bigint not null default 0,
    first_at      timestamptz,
    copied_at     timestamptz not null default now(),
    inspected_at  timestamptz,
    damage        text[] not null default '{}',
    last_error    text
);

comment on table bustia.archive is 'Internal. How the archive stands. While it has its row, nothing is trimmed before it is archived.';
comment on column bustia.archive.only_row is 'Keeps it to one row.';
comment on column bustia.archive.stream is 'The stream that is being copied.';
comment on column bustia.archive.next_seq is 'All of it before this sequence is in the archive.';
comment on column bustia.archive.first_segment is 'The lowest number that retention has left.';
comment on column bustia.archive.last_segment is 'The highest.';
comment on column bustia.archive.webhooks is 'How many it holds.';
comment on column bustia.archive.bytes is 'The size of its segments.';
comment on column bustia.archive.first_at is 'When the oldest was received.';
comment on column bustia.archive.copied_at is 'When copying last reached the end of the stream.';
comment on column bustia.archive.inspected_at is 'When its files were last checked.';
comment on column bustia.archive.damage is 'What was then found.';
comment on column bustia.archive.last_error is 'Why the last attempt to copy failed.';
