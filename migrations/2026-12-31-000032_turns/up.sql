alter table bustia.destinations add quiet_for_ms integer not null default 3000;
comment on column bustia.destinations.quiet_for_ms is 'How long a person must be quiet before it gets their turn.';

create table bustia.turn_messages (
    destination text not null,
    wamid text collate "C" not null,
    noted_at timestamptz not null default clock_timestamp(),
    primary key (wamid, destination)
);
comment on table bustia.turn_messages is 'Internal. Messages that wait to be told in a turn.';
comment on column bustia.turn_messages.destination is 'One that wants turn.ready.';
comment on column bustia.turn_messages.wamid is 'The message.';
comment on column bustia.turn_messages.noted_at is 'When it was stored. Quiet is measured from this, since Meta can be late.';

create trigger journal_insert after insert on bustia.turn_messages referencing new table as added
    execute function bustia.journal_added();
create trigger journal_delete after delete on bustia.turn_messages for each row
    execute function bustia.journal_deletion('wamid', 'destination');
