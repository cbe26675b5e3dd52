do $$ begin raise 'this cannot be undone: restore a backup from before the upgrade'; end $$;
