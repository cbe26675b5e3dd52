alter table bustia.message_rows add status_seqs bigint[];
comment on column bustia.message_rows.status_seqs is 'Where the stream held its sent, delivered, read, played and failed status. Hints, like stream_seq.';

comment on table bustia.traffic is 'Internal. What was stored live in the last two days, by which a processor tells a bad item from an outage.';

create table bustia.ended_sessions (
    id         text primary key,
    expires_at timestamptz not null
);
comment on table bustia.ended_sessions is 'Internal. Console sessions that were signed out of, and whose cookie has yet to expire.';
comment on column bustia.ended_sessions.id is 'The random part of the cookie.';
comment on column bustia.ended_sessions.expires_at is 'When the row can go.';
