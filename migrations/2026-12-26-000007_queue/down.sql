alter table bustia.media drop claim;
alter table bustia.outbox drop claim, drop order_key;
