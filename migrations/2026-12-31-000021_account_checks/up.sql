alter table bustia.meta_check add accounts_due_at timestamptz not null default now(), add of_accounts json not null default '[]';
update bustia.meta_check set findings = '[]';

comment on column bustia.meta_check.findings is 'What it found about the app.';
comment on column bustia.meta_check.accounts_due_at is 'When the token, the accounts and their numbers are next checked, which is far less often.';
comment on column bustia.meta_check.of_accounts is 'What that last found.';
