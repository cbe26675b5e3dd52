alter table bustia.installation drop last_pass, drop swept_to;
