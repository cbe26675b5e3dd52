-- Kept by key, like a message, so that a merge or a split needs no rule of its own.
create table bustia.handovers (
    party text collate "C" not null,
    phone_number_id text collate "C" not null,
    handled_by text not null check (handled_by in ('bot', 'human')),
    set_at timestamptz not null,
    lapses_at timestamptz,
    primary key (party, phone_number_id)
);
create index handovers_lapsing on bustia.handovers (lapses_at) where lapses_at is not null;
comment on table bustia.handovers is 'Internal. Who was last given each conversation. With no row, the bot has it.';
comment on column bustia.handovers.party is 'A key of the person.';
comment on column bustia.handovers.phone_number_id is 'The business number.';
comment on column bustia.handovers.handled_by is 'bot or human.';
comment on column bustia.handovers.set_at is 'When Bustia heard of it. Of a person''s rows, the latest counts.';
comment on column bustia.handovers.lapses_at is 'When the row stops counting. Null if only the API can end it.';

create trigger journal_write after insert or update on bustia.handovers for each row execute function bustia.journal_row();
create trigger journal_delete after delete on bustia.handovers for each row
    execute function bustia.journal_deletion('party', 'phone_number_id');

create function bustia.handled_by(lead bigint, number text) returns text language sql stable as $$
    select coalesce((
        select handled_by from bustia.identities,
             lateral (select * from bustia.handovers where party = key and phone_number_id = number offset 0) theirs
        where person = lead and since < set_at and set_at <= until and coalesce(lapses_at > now(), true)
        order by set_at desc limit 1), 'bot')
$$;
