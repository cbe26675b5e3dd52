create table bustia.erasure_keys (
    proof text primary key,
    salt  text not null
);

comment on table bustia.erasure_keys is 'Internal. The keys under which erasures are hashed.';
comment on column bustia.erasure_keys.proof is 'A hash under the key, which shows whether BUSTIA_ERASURE_KEY is needed and right.';
comment on column bustia.erasure_keys.salt is 'The generated part of the key.';

create table bustia.erasures (
    id     text primary key,
    record jsonb not null
);

comment on table bustia.erasures is 'Internal. A copy of the erasure stream; each refills the other.';
comment on column bustia.erasures.id is 'Random.';
comment on column bustia.erasures.record is 'Keyed hashes of what was erased, and when.';

create table bustia.erased_marks (
    hash  bytea not null,
    since timestamptz not null,
    until timestamptz not null,
    primary key (hash, since, until)
);

comment on table bustia.erased_marks is 'Internal. The erasures, laid out for ingest to look up.';
comment on column bustia.erased_marks.hash is 'Keyed hash of an identity key, a wamid or an item''s digest.';
comment on column bustia.erased_marks.since is 'Items dated after this...';
comment on column bustia.erased_marks.until is '...and up to this are dropped.';

create table bustia.media_trash (
    path text primary key
);

comment on table bustia.media_trash is 'Internal. Files whose rows are gone, queued so that an interrupted erasure still deletes them.';
comment on column bustia.media_trash.path is 'The file''s place under BUSTIA_MEDIA_STORE.';
