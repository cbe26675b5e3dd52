alter table bustia.meta_check drop accounts_due_at, drop of_accounts;
