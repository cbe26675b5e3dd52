alter table bustia.media_trash add was_copied boolean not null default true;

comment on column bustia.media_trash.was_copied is 'False if its row knew of no copy. After a rebuild the store may have one all the same.';

create table bustia.erased_external_ids (lead_id bigint primary key, external_id text not null);

comment on table bustia.erased_external_ids is 'Internal. What the list of leads shows of an erased one, so that a CRM can find its own copy.';
comment on column bustia.erased_external_ids.lead_id is 'The erased lead.';
comment on column bustia.erased_external_ids.external_id is 'Its id in the CRM.';
