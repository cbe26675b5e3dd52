-- A view cannot lose a column without being dropped, and a CRM's grants and views hang on this one.
do $$ begin raise 'this migration cannot be undone'; end $$;
