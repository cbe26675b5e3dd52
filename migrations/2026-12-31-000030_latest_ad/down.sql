alter table bustia.leads drop last_ad_id cascade, drop last_ctwa_clid, drop last_ad_at cascade;
alter table bustia.lead_changes drop fields;
