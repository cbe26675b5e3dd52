-- A processor of the last release claims events by the old name of this column. Without it, that processor
-- waits, where it would otherwise deliver them out of order.
alter table bustia.outbox rename is_bulk to in_bulk;

alter table bustia.outbox
    add claim bigint, add slots integer, add order_key text collate "C", add received_at timestamptz, add stream_seq bigint,
    add sequence bigint, add mentions text[], add body bytea, add signature text;
update bustia.outbox set order_key = coalesce(lead_id::text, party, wamid, event_id), received_at = created_at;
alter table bustia.outbox alter order_key set not null, alter received_at set not null;

create index outbox_in_order on bustia.outbox (destination, order_key, sequence, received_at, stream_seq, id) where next_attempt_at is not null;
create index outbox_claimed on bustia.outbox (destination) where claim is not null;
-- With these, an erasure takes no longer for a long queue.
create index outbox_by_lead on bustia.outbox (lead_id) where lead_id is not null;
create index outbox_by_party on bustia.outbox (party) where party is not null;
create index outbox_by_wamid on bustia.outbox (wamid) where wamid is not null;
create index outbox_by_mention on bustia.outbox using gin (mentions) where mentions is not null;

comment on column bustia.outbox.claim is 'Set while a processor is delivering it. Only the holder of this number may settle it.';
comment on column bustia.outbox.slots is 'How many of the events with this claim are posted at once.';
comment on column bustia.outbox.order_key is 'Names the person. Events with the same key go one at a time, in order.';
comment on column bustia.outbox.received_at is 'When its webhook came, or its other cause. It orders those not yet begun.';
comment on column bustia.outbox.stream_seq is 'Its webhook. It waits briefly for earlier ones to be committed.';
comment on column bustia.outbox.sequence is 'Given at the first attempt. From then on it stays first of its key.';
comment on column bustia.outbox.mentions is 'Everyone whom a notice or a forwarded webhook names, for erasure.';
comment on column bustia.outbox.body is 'A forwarded webhook, as Meta sent it. Its payload is empty.';
comment on column bustia.outbox.signature is 'Meta''s signature of that body.';

alter table bustia.destinations
    add max_in_flight integer not null default 32, add previous_secret text, add previous_secret_until timestamptz,
    add last_sequence bigint not null default 0, add failures integer not null default 0,
    add tried_at timestamptz, add paused_until timestamptz, add is_gone boolean not null default false;

comment on column bustia.destinations.max_in_flight is 'The most requests that it gets at once, from all processors.';
comment on column bustia.destinations.previous_secret is 'After a rotation, events are signed with this too...';
comment on column bustia.destinations.previous_secret_until is '...until this time.';
comment on column bustia.destinations.last_sequence is 'The greatest sequence that an event was given.';
comment on column bustia.destinations.failures is 'Failed attempts since the last success. After a few it counts as down.';
comment on column bustia.destinations.tried_at is 'When an attempt last began.';
comment on column bustia.destinations.paused_until is 'It asked to be left alone until then.';
comment on column bustia.destinations.is_gone is 'It answered 410, and gets nothing until an operator says so.';

alter table bustia.media add claim bigint;
comment on column bustia.media.claim is 'Internal. Set while a processor is copying it.';
