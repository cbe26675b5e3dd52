alter table bustia.media
    add position smallint not null default 0, add offered_at timestamptz,
    drop constraint media_pkey, add primary key (wamid, position);
create index media_failed on bustia.media (occurred_at) where state = 'failed';

comment on table bustia.media is 'Each file of each message, and how far its copy has come.';
comment on column bustia.media.position is 'Its place among the message''s files, from 0. Only a reply to a flow has several.';
comment on column bustia.media.offered_at is 'When its webhook came. Null for a row from before there was such a column.';
comment on column bustia.media.token_refused is 'Whether Meta refused the Graph token, or its permissions, on the last attempt.';
