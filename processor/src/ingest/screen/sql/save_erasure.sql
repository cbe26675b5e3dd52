with key as (insert into bustia.erasure_keys (proof, salt) values ($proof, $salt) on conflict do nothing),
     marks as (insert into bustia.erased_marks (hash, since, until) select * from unnest($hash, $since, $until) on conflict do nothing)
insert into bustia.erasures (id, record) values ($id, $record::jsonb) on conflict do nothing
