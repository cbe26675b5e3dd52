do $$ begin raise 'claims on events cannot be brought back: restore a backup'; end $$;
