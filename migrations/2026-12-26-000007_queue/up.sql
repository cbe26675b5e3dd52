alter table bustia.outbox add claim bigint, add order_key text collate "C";
alter table bustia.media add claim bigint;

create index outbox_in_order on bustia.outbox (destination, order_key, id) where next_attempt_at is not null;

comment on column bustia.outbox.claim is 'Set while a processor is delivering it. Only the holder of this number may settle it.';
comment on column bustia.outbox.order_key is 'Events with the same key go one at a time, in order.';
comment on column bustia.media.claim is 'Internal. Set while a processor is copying it.';
