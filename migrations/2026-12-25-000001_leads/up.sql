create table bustia.leads (
    id                bigint primary key,
    phone             text,
    name              text,
    username          text,
    address_book_name text,
    status            text not null default 'new',
    source            text not null,
    external_id       text,
    merged_into       bigint references bustia.leads,
    ad_id             text,
    ctwa_clid         text,
    marketing_opt_out boolean not null default false,
    last_inbound_at   timestamptz,
    created_at        timestamptz not null,
    updated_at        timestamptz not null default now(),
    erased_at         timestamptz,
    pinned            text[] not null default '{}',
    revision          bigint not null default 1
) with (fillfactor = 80);

create index leads_by_phone on bustia.leads (phone);
create unique index leads_by_external_id on bustia.leads (external_id) where external_id is not null;
create index leads_by_survivor on bustia.leads (merged_into) where merged_into is not null;

-- Bustia's own updates raise the revision, so any other update came from a person or a CRM.
create function bustia.pin_edited_columns() returns trigger language plpgsql as $$
begin
    new.pinned := array(
        select unnest(new.pinned)
        union
        select name from unnest(array['phone', 'name', 'username', 'ad_id', 'ctwa_clid', 'marketing_opt_out']) name
        where to_jsonb(new) -> name is distinct from to_jsonb(old) -> name
        order by 1);
    if new.updated_at = old.updated_at then
        new.updated_at := now();
    end if;
    return new;
end $$;

create trigger pin_edited_columns before update on bustia.leads
    for each row when (new.revision = old.revision) execute function bustia.pin_edited_columns();

comment on table bustia.leads is 'One living row for each person who has been in touch, or whom a CRM added.';
comment on column bustia.leads.id is 'Rises with the clock, so that a restored database never reissues one. Needs a bigint.';
comment on column bustia.leads.phone is 'Digits only, as Meta last spelt the number. Null for someone known only by user id.';
comment on column bustia.leads.name is 'The latest profile name, else the address book''s, unless a person or a CRM set one.';
comment on column bustia.leads.username is 'The latest WhatsApp username.';
comment on column bustia.leads.address_book_name is 'The name in the Business app''s address book.';
comment on column bustia.leads.status is 'Starts as new. Yours to change: ingest does not.';
comment on column bustia.leads.source is 'What created the lead: whatsapp, whatsapp_history, import or api.';
comment on column bustia.leads.external_id is 'The id in your CRM. A lead that has one survives a merge.';
comment on column bustia.leads.merged_into is 'The surviving lead, if this one proved to be the same person. Null for a living lead.';
comment on column bustia.leads.ad_id is 'The ad or post that first brought this person.';
comment on column bustia.leads.ctwa_clid is 'The click id of that first referral.';
comment on column bustia.leads.marketing_opt_out is 'Whether the latest marketing preference is stop.';
comment on column bustia.leads.last_inbound_at is 'Their latest live message. The reply window closes 24 hours later.';
comment on column bustia.leads.created_at is 'First contact by Meta''s clock, or when a CRM added the lead.';
comment on column bustia.leads.updated_at is 'When this row last changed, by the database''s clock.';
comment on column bustia.leads.erased_at is 'Set if the person was erased while a foreign key held the row, which is now empty.';
comment on column bustia.leads.pinned is 'Columns that a person or a CRM set, and that ingest leaves alone. Remove a name to hand it back.';
comment on column bustia.leads.revision is 'Raised by Bustia''s own updates. Leave it alone.';

create table bustia.identities (
    key     text collate "C" not null,
    since   timestamptz not null,
    until   timestamptz not null,
    person  bigint not null,
    is_lead boolean not null,
    profile json not null,
    primary key (key, since)
) with (fillfactor = 80);

create index identities_by_person on bustia.identities (person);

comment on table bustia.identities is 'Internal. Who holds each phone key and user id, and when.';
comment on column bustia.identities.key is 'phone:<key> or user:<business-scoped user id>.';
comment on column bustia.identities.since is 'The holder has the key after this time.';
comment on column bustia.identities.until is 'The holder has the key up to this time: 30 days past a number change, else the year 9999.';
comment on column bustia.identities.person is 'Shared by the identities of one person. It is the lead''s id once there is a lead.';
comment on column bustia.identities.is_lead is 'Whether the person has a lead.';
comment on column bustia.identities.profile is 'What was learnt under this key, with the time of each fact.';

create table bustia.phone_sightings (
    key     text collate "C" not null,
    at      timestamptz not null,
    digest  bigint not null,
    profile json not null,
    primary key (key, at, digest)
);

comment on table bustia.phone_sightings is 'Internal. Facts learnt under a phone alone, kept apart so that a late number change can split them between two holders.';
comment on column bustia.phone_sightings.key is 'The phone key.';
comment on column bustia.phone_sightings.at is 'Meta''s time.';
comment on column bustia.phone_sightings.digest is 'Of the profile, to keep each sighting once.';
comment on column bustia.phone_sightings.profile is 'What this one item told.';
