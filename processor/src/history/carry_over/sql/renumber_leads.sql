-- One statement, so that foreign keys are checked when all of it is done.
with change as (select * from unnest($present, $wanted) change (present, wanted)),
     held as (update bustia.identities set person = wanted from change where person = present),
     talks as (update bustia.conversations set lead_id = wanted from change where lead_id = present),
     journal as (update bustia.merges set survivor = wanted from change where survivor = present),
     merged as (update bustia.leads set merged_into = wanted, revision = revision + 1 from change where merged_into = present)
update bustia.leads set id = wanted, revision = revision + 1 from change where id = present
