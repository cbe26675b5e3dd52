create table bustia.meta_check (
    only_row   boolean primary key default true check (only_row),
    due_at     timestamptz not null default now(),
    checked_at timestamptz,
    findings   json not null default '[]'
);
insert into bustia.meta_check default values;

comment on table bustia.meta_check is 'Internal. The latest check of the set-up at Meta. Instances share it, to stay within Meta''s limits.';
comment on column bustia.meta_check.only_row is 'Keeps it to one row.';
comment on column bustia.meta_check.due_at is 'When the next may begin.';
comment on column bustia.meta_check.checked_at is 'When the latest ended.';
comment on column bustia.meta_check.findings is 'What it found.';
