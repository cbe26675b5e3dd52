create table bustia.business_numbers (phone text primary key);

comment on table bustia.business_numbers is 'Internal. The business''s own numbers, which tell where a number with no country code may be national.';
comment on column bustia.business_numbers.phone is 'Digits only, as Meta''s webhooks give it.';
