create table bustia.tokens (
    name       text primary key,
    hash       bytea not null unique,
    scopes     text[] not null,
    created_at timestamptz not null default now()
);

comment on table bustia.tokens is 'Internal. The tokens for the API and the console, beside BUSTIA_API_TOKEN.';
comment on column bustia.tokens.name is 'What the tokens commands take.';
comment on column bustia.tokens.hash is 'SHA-256 of the token, which is random and is not kept.';
comment on column bustia.tokens.scopes is 'What it may do.';
comment on column bustia.tokens.created_at is 'When it was added.';
