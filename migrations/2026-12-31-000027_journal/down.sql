do $$ begin raise 'the journal cannot be taken out again: restore a backup'; end $$;
