-- A processor of the last release reads this column first in every transaction. Without it, that processor
-- waits, where it would otherwise join and part people by links that it cannot see.
alter table bustia.installation rename purged_before to horizon;

create table bustia.links (
    at       timestamptz not null,
    other_at timestamptz not null,
    last_at  timestamptz not null,
    key      text collate "C" not null,
    other    text collate "C" not null,
    evidence text collate "C" not null,
    account  text collate "C" not null,
    primary key (key, other, evidence, account, at, other_at)
) with (fillfactor = 80);

comment on table bustia.links is 'Internal. The evidence about who is who.';
comment on column bustia.links.key is 'The lesser of the two identity keys, so a phone if there is one. A split has a row for each.';
comment on column bustia.links.at is 'The link is about whoever held key at this time...';
comment on column bustia.links.other is 'The other key.';
comment on column bustia.links.other_at is '...and whoever held other at this time.';
comment on column bustia.links.last_at is 'When it was last seen to hold, or was decided.';
comment on column bustia.links.evidence is 'merged, corrected and split are decided by a person; the rest comes from Meta.';
comment on column bustia.links.account is 'The WhatsApp Business Account that told it, or empty.';

create table bustia.merges (
    id                   bigint generated always as identity primary key,
    survivor             bigint not null,
    absorbed             bigint not null,
    merged_at            timestamptz not null default now(),
    undone_at            timestamptz,
    its_identities       json not null,
    survivors_identities json not null,
    inherited            text[] not null,
    survivors_opt_out    boolean not null,
    survivors_opt_out_at timestamptz
);

create index merges_by_survivor on bustia.merges (survivor);
create index merges_by_absorbed on bustia.merges (absorbed);

comment on table bustia.merges is 'Internal. The journal of merges, with what a split needs to undo each.';
comment on column bustia.merges.id is 'Rises with time.';
comment on column bustia.merges.survivor is 'The lead that stayed, which may since have been merged in its turn.';
comment on column bustia.merges.absorbed is 'The lead that was merged into it.';
comment on column bustia.merges.merged_at is 'By the database''s clock.';
comment on column bustia.merges.undone_at is 'Set by a split.';
comment on column bustia.merges.its_identities is 'What the absorbed lead had. Emptied by a split.';
comment on column bustia.merges.survivors_identities is 'What the survivor had. Emptied by a split.';
comment on column bustia.merges.inherited is 'The columns that the survivor took from the absorbed lead.';
comment on column bustia.merges.survivors_opt_out is 'Its marketing_opt_out before the merge.';
comment on column bustia.merges.survivors_opt_out_at is 'When a CRM had set that, if it was pinned.';

create table bustia.lead_edits (lead_id bigint primary key);

comment on table bustia.lead_edits is 'Internal. Leads whose identities a processor has yet to bring in line with their row.';
comment on column bustia.lead_edits.lead_id is 'The lead.';

-- Links were JSON in each profile, and a number change showed only as the end of a period.
with told as (
    select key, since, until, 'inherited' as evidence, seen.key_ as other, to_timestamp(seen.seconds::bigint) as other_at
    from bustia.identities, json_each_text(profile -> 'seen_with') seen (key_, seconds)
    union all
    select key, since, until, 'number_change', move ->> 0, to_timestamp((move ->> 1)::bigint)
    from bustia.identities, json_array_elements(profile -> 'moved_to') move),
     ends as (select evidence, key, least(other_at, until) as at, other collate "C", other_at from told)
insert into bustia.links (evidence, account, key, at, other, other_at, last_at)
select evidence, '', key, at, other, other_at, at from ends where key < other
union all
select evidence, '', other, other_at, key, at,
       greatest(other_at, (select max(occurred_at) from bustia.message_rows
                           where party = key and occurred_at <= now() and evidence = 'inherited'))
from ends where key > other
union all
select 'given_up', '', key, given_up, key, given_up, given_up
from (select key, until - interval '720 hours' as given_up from bustia.identities where until < '9999-01-01') retired
on conflict do nothing;

update bustia.identities set profile = (profile::jsonb - 'seen_with' - 'moved_to')::json
where profile::text ~ '"(seen_with|moved_to)":';

-- Four more countries now have one key for a number's old and new form. `domain/renumbering.rs` has the plans.
create function pg_temp.old_form(key text) returns text language sql immutable as $$
    select case when key ~ '^phone:2376(?!88)[5-9][0-9]{7}$' then overlay(key placing '' from 10 for 1)
                when key ~ '^phone:225(01[04-9][0-3]|05[04-9][4-6]|07[04-9][7-9])[0-9]{6}$' or key ~ '^phone:22901[0-9]{8}$'
                     then overlay(key placing '' from 10 for 2)
                when key ~ '^phone:241(6[256]|7[47])[0-9]{6}$' then overlay(key placing '0' from 10 for 1) end
$$;

-- Where both forms already have a holder, both keys stay and are linked. A processor then merges their leads,
-- and announces it.
create temporary table twins on commit drop as
select distinct new.key as new_key, old.key as old_key
from bustia.identities new join bustia.identities old on old.key = pg_temp.old_form(new.key)
where new.key like 'phone:2%';

create function pg_temp.rekeyed(key text) returns text language sql stable as $$
    select case when key like 'phone:2%' and key not in (select new_key from twins) then pg_temp.old_form(key) end
$$;

update bustia.identities set key = pg_temp.rekeyed(key) where pg_temp.rekeyed(key) is not null;
update bustia.message_rows set party = pg_temp.rekeyed(party) where party like 'phone:2%' and pg_temp.rekeyed(party) is not null;
update bustia.outbox set party = pg_temp.rekeyed(party) where pg_temp.rekeyed(party) is not null;
update bustia.group_status_rows status_row set member = pg_temp.rekeyed(member)
where pg_temp.rekeyed(member) is not null and not exists (
    select from bustia.group_status_rows
    where (wamid, member, status) = (status_row.wamid, pg_temp.rekeyed(status_row.member), status_row.status));
update bustia.links set key = coalesce(pg_temp.rekeyed(key), key), other = coalesce(pg_temp.rekeyed(other), other)
where coalesce(pg_temp.rekeyed(key), pg_temp.rekeyed(other)) is not null;
update bustia.notices set mentions = array(select coalesce(pg_temp.old_form(key), key) from unnest(mentions) key)
where exists (select from unnest(mentions) key where pg_temp.old_form(key) is not null);
update bustia.dead_letter_rows set mentions = array(select coalesce(pg_temp.old_form(key), key) from unnest(mentions) key)
where exists (select from unnest(mentions) key where pg_temp.old_form(key) is not null);

insert into bustia.links (evidence, account, key, at, other, other_at, last_at)
select 'inherited', '', least(old_key, new_key), at, greatest(old_key, new_key), at, at
from twins, date_trunc('second', now()) at;
insert into bustia.lead_edits
select distinct person from bustia.identities join twins on key in (old_key, new_key) where is_lead;

create index links_by_other on bustia.links (other);

-- The log had a row for every sighting. It now has one for each day and shape, which is a profile without
-- its times.
create temporary table daily on commit drop as
select coalesce(pg_temp.rekeyed(key), key) as key, date_trunc('day', at, 'UTC') as day,
       hashtextextended(replace(profile::text, extract(epoch from at)::bigint::text, ''), 0) as digest,
       min(at) as at, max(at) as last_at, min(profile::text) as profile
from bustia.phone_sightings group by 1, 2, 3;

truncate bustia.phone_sightings;
alter table bustia.phone_sightings
    add day timestamptz not null, add last_at timestamptz not null,
    drop constraint phone_sightings_pkey, add primary key (key, day, digest);
insert into bustia.phone_sightings (key, day, digest, at, last_at, profile)
select key, day, digest, at, last_at, (profile::jsonb - 'moved_to')::json from daily;
create index phone_sightings_by_day on bustia.phone_sightings (day);

comment on column bustia.phone_sightings.day is 'The start of the day, in UTC.';
comment on column bustia.phone_sightings.digest is 'Of the profile without its times, to keep each kind of sighting once a day.';
comment on column bustia.phone_sightings.at is 'The first such sighting of the day, by Meta''s time.';
comment on column bustia.phone_sightings.last_at is 'The last.';
comment on column bustia.phone_sightings.profile is 'What one of them told.';
comment on column bustia.identities.until is 'The holder has the key up to this time: the year 9999 until it changes hands.';

drop function pg_temp.rekeyed, pg_temp.old_form;
