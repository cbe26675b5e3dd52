-- One processor at a time delivers to a destination, and keeps its queue in memory. So an event's row is written once,
-- and deleted once, unless an attempt fails.
alter table bustia.destinations add owner bigint, add owned_until timestamptz, drop tried_at;

comment on column bustia.destinations.owner is 'The random number of the processor that delivers to it.';
comment on column bustia.destinations.owned_until is 'When another may take its place, unless it has renewed its lease.';

drop index bustia.outbox_due, bustia.outbox_in_order;
update bustia.outbox set next_attempt_at = now() where claim is not null;
alter table bustia.outbox drop claim, drop slots;

create sequence bustia.outbox_places;
alter table bustia.outbox add place bigint not null default nextval('bustia.outbox_places');
alter sequence bustia.outbox_places owned by bustia.outbox.place;
create index outbox_waiting on bustia.outbox (destination, place) where next_attempt_at is not null;

comment on column bustia.outbox.place is 'The owner reads on by this. Whoever else changes when, or in whose order, an event goes gives it a new one.';
comment on column bustia.outbox.in_bulk is 'Whether it tells only of a status. Those queue apart, so that a campaign delays nothing else.';
