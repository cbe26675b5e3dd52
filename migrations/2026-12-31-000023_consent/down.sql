drop function bustia.weigh_consent cascade;
alter table bustia.leads drop consented_at;
