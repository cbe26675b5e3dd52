-- A row holds an identity key and no lead id, so creating, merging or splitting a lead touches no message.
create table bustia.message_rows (
    occurred_at     timestamptz not null,
    stream_seq      bigint,
    alias           bigint,
    activity_id     bigint,
    content_digest  bigint not null,
    reply_alias     bigint,
    sent_at         timestamptz,
    delivered_at    timestamptz,
    read_at         timestamptz,
    played_at       timestamptz,
    failed_at       timestamptz,
    error_code      integer,
    content_rank    smallint not null,
    last_effect     smallint not null,
    is_live         boolean not null,
    wamid           text collate "C" primary key,
    party           text collate "C",
    phone_number_id text collate "C",
    group_id        text collate "C",
    direction       text not null,
    status          text,
    type            text,
    reply_to        text collate "C",
    pricing         text collate "C",
    errors          text collate "C",
    callback_data   text collate "C",
    body            text,
    payload         jsonb
) with (fillfactor = 80); -- Room for statuses to update a row in place, with no index write.

create sequence bustia.activity_ids owned by bustia.message_rows.activity_id;

create index messages_by_party on bustia.message_rows (party, occurred_at);
create index messages_by_time on bustia.message_rows (occurred_at);
create index messages_by_alias on bustia.message_rows (alias) where alias is not null;
create index messages_by_activity on bustia.message_rows (activity_id) where activity_id is not null;
create index amendments_by_target on bustia.message_rows (reply_to) where type in ('edit', 'revoke', 'reaction');
create index amendments_by_target_alias on bustia.message_rows (reply_alias) where type in ('edit', 'revoke', 'reaction');

-- Edits, revokes and reactions are rows like any other. They are applied here, on reading, so their
-- order of arrival cannot matter.
create view bustia.messages as
select m.wamid,
       holder.person as lead_id,
       m.phone_number_id,
       m.group_id,
       m.direction,
       m.type,
       coalesce((select edit.body from bustia.message_rows edit
                 where edit.type = 'edit' and (edit.reply_to = m.wamid or edit.reply_alias = m.alias)
                 order by edit.occurred_at desc, edit.body collate "C" desc nulls last limit 1),
                m.body) as body,
       case when m.reply_alias is null or exists (select from bustia.message_rows t where t.wamid = m.reply_to)
            then m.reply_to
            else coalesce((select min(t.wamid || '') from bustia.message_rows t where t.alias = m.reply_alias), m.reply_to)
       end as reply_to,
       m.occurred_at,
       m.status,
       m.sent_at,
       m.delivered_at,
       m.read_at,
       m.played_at,
       m.failed_at,
       coalesce(m.error_code, substring(m.payload #>> '{errors,0,code}' from '^[0-9]{1,9}$')::integer) as error_code,
       coalesce(m.errors::jsonb, m.payload -> 'errors') as errors,
       m.pricing::jsonb as pricing,
       m.callback_data,
       (select max(edit.occurred_at) filter (where edit.type = 'edit') from bustia.message_rows edit
        where edit.type = 'edit' and (edit.reply_to = m.wamid or edit.reply_alias = m.alias)) as edited_at,
       (select min(revoke.occurred_at) filter (where revoke.type = 'revoke') from bustia.message_rows revoke
        where revoke.type = 'revoke' and (revoke.reply_to = m.wamid or revoke.reply_alias = m.alias)) as revoked_at,
       (select array_agg(latest.body order by latest.body collate "C") filter (where latest.body is not null)
        from (select distinct on (r.direction, case r.direction when 'inbound' then coalesce(i.person::text, r.party) end) r.body
              from bustia.message_rows r
              left join bustia.identities i on i.key = r.party and r.occurred_at > i.since and r.occurred_at <= i.until
              where r.type = 'reaction' and (r.reply_to = m.wamid or r.reply_alias = m.alias)
              order by r.direction, case r.direction when 'inbound' then coalesce(i.person::text, r.party) end,
                       r.occurred_at desc, r.body collate "C" desc nulls last) latest) as reactions,
       m.payload
from bustia.message_rows m
left join bustia.identities holder
       on holder.key = m.party and m.occurred_at > holder.since and m.occurred_at <= holder.until and holder.is_lead;

comment on view bustia.messages is 'One row for each wamid, inbound or outbound.';
comment on column bustia.messages.wamid is 'Meta''s message id. It embeds the other party''s number or user id.';
comment on column bustia.messages.lead_id is 'The living lead of the other party. Null while they have none.';
comment on column bustia.messages.phone_number_id is 'The business number, by Meta''s id.';
comment on column bustia.messages.group_id is 'The group, for a group message.';
comment on column bustia.messages.direction is 'inbound or outbound.';
comment on column bustia.messages.type is 'Meta''s type. Null while only statuses are known.';
comment on column bustia.messages.body is 'The readable text of any type, as last edited. Null if there is none.';
comment on column bustia.messages.reply_to is 'The wamid that this replies to, reacts to, edits or revokes.';
comment on column bustia.messages.occurred_at is 'Meta''s time for the message, or its earliest status while only statuses are known.';
comment on column bustia.messages.status is 'sent, delivered, read, played or failed. It never goes back, and failed is final.';
comment on column bustia.messages.sent_at is 'The earliest sent status.';
comment on column bustia.messages.delivered_at is 'The earliest delivered status. Meta may skip it.';
comment on column bustia.messages.read_at is 'The earliest read status.';
comment on column bustia.messages.played_at is 'The earliest played status.';
comment on column bustia.messages.failed_at is 'The earliest failed status.';
comment on column bustia.messages.error_code is 'The code of the first entry in errors.';
comment on column bustia.messages.errors is 'Meta''s errors, from a status or from the message itself.';
comment on column bustia.messages.pricing is 'Meta''s pricing object.';
comment on column bustia.messages.callback_data is 'The biz_opaque_callback_data given when the message was sent.';
comment on column bustia.messages.edited_at is 'The latest edit.';
comment on column bustia.messages.revoked_at is 'When the sender deleted it for everyone. The body is kept.';
comment on column bustia.messages.reactions is 'The emoji now on this message, one for each person who reacted.';
comment on column bustia.messages.payload is 'The item''s JSON, unedited. Null while only statuses are known.';

comment on table bustia.message_rows is 'Internal. What the views messages and activities read.';
comment on column bustia.message_rows.party is 'The other party''s identity key.';
comment on column bustia.message_rows.stream_seq is 'Where the stream held the webhook. A hint only: sequences restart with the stream.';
comment on column bustia.message_rows.alias is 'A hash of the wamid''s form and key, without the party.';
comment on column bustia.message_rows.reply_alias is 'The alias that reply_to has in its other form.';
comment on column bustia.message_rows.activity_id is 'Given once, when content first arrives.';
comment on column bustia.message_rows.content_rank is 'Which copy of the content wins; 0 for none.';
comment on column bustia.message_rows.content_digest is 'Breaks ties between copies of equal rank.';
comment on column bustia.message_rows.is_live is 'Whether any copy came live, rather than as history.';
comment on column bustia.message_rows.last_effect is 'What the last upsert did, since RETURNING cannot see the old row.';
do $$
declare shared name;
begin
    for shared in select attname from pg_attribute
                  where attrelid = 'bustia.message_rows'::regclass and attnum > 0 and col_description(attrelid, attnum) is null
    loop
        execute format('comment on column bustia.message_rows.%I is %L', shared, 'Feeds messages.' || shared || '.');
    end loop;
end $$;

create view bustia.activities as
select m.activity_id as id,
       holder.person as lead_id,
       m.wamid,
       case m.direction when 'inbound' then 'message_received' else 'message_sent' end as kind,
       m.occurred_at
from bustia.message_rows m
left join bustia.identities holder
       on holder.key = m.party and m.occurred_at > holder.since and m.occurred_at <= holder.until and holder.is_lead
where m.activity_id is not null;

comment on view bustia.activities is 'Exactly one row for each message with content.';
comment on column bustia.activities.id is 'Stable, with gaps, and not in commit order.';
comment on column bustia.activities.lead_id is 'The living lead. Null while the other party has none.';
comment on column bustia.activities.wamid is 'The message.';
comment on column bustia.activities.kind is 'message_received or message_sent.';
comment on column bustia.activities.occurred_at is 'Meta''s time for the message.';

create table bustia.group_status_rows (
    wamid       text collate "C" not null,
    member      text collate "C" not null,
    status      text not null,
    occurred_at timestamptz not null,
    payload     text collate "C" not null,
    primary key (wamid, member, status)
);

create index group_statuses_by_member on bustia.group_status_rows (member);

comment on table bustia.group_status_rows is 'Internal. What the view group_statuses reads.';
comment on column bustia.group_status_rows.wamid is 'Feeds group_statuses.wamid.';
comment on column bustia.group_status_rows.member is 'Feeds group_statuses.member.';
comment on column bustia.group_status_rows.status is 'Feeds group_statuses.status.';
comment on column bustia.group_status_rows.occurred_at is 'Feeds group_statuses.occurred_at.';
comment on column bustia.group_status_rows.payload is 'Feeds group_statuses.payload.';

create view bustia.group_statuses as
select s.wamid, s.member, holder.person as lead_id, s.status, s.occurred_at, s.payload::jsonb as payload
from bustia.group_status_rows s
left join bustia.identities holder
       on holder.key = s.member and s.occurred_at > holder.since and s.occurred_at <= holder.until and holder.is_lead;

comment on view bustia.group_statuses is 'Each status that each member reached for a group message.';
comment on column bustia.group_statuses.wamid is 'The group message.';
comment on column bustia.group_statuses.member is 'user:<business-scoped user id>, or phone:<key>.';
comment on column bustia.group_statuses.lead_id is 'The member''s living lead, if any.';
comment on column bustia.group_statuses.status is 'sent, delivered, read, played or failed.';
comment on column bustia.group_statuses.occurred_at is 'The earliest time that Meta gave for it.';
comment on column bustia.group_statuses.payload is 'The status''s JSON, with its pricing and errors.';

create table bustia.notices (
    id              bigint generated always as identity primary key,
    digest          bytea not null unique,
    field           text not null,
    kind            text,
    about_account   boolean not null,
    account_id      text,
    phone_number_id text,
    occurred_at     timestamptz not null,
    last_seen_at    timestamptz not null,
    mentions        text[] not null,
    payload         jsonb not null
);

create index notices_by_time on bustia.notices (last_seen_at);
create index account_notices_by_time on bustia.notices (last_seen_at) where about_account;
create index notices_by_mention on bustia.notices using gin (mentions);

comment on table bustia.notices is 'All that is neither a message nor a delivery status, each kept once.';
comment on column bustia.notices.id is 'Stable, with gaps.';
comment on column bustia.notices.digest is 'Of the content, to keep each notice once.';
comment on column bustia.notices.field is 'The webhook field.';
comment on column bustia.notices.kind is 'The list that held the item (errors, statuses, ...), else its event.';
comment on column bustia.notices.about_account is 'True for errors and for notices about the account, its numbers and its templates.';
comment on column bustia.notices.account_id is 'The WhatsApp Business Account.';
comment on column bustia.notices.phone_number_id is 'The business number, if named.';
comment on column bustia.notices.occurred_at is 'The earliest time that Meta gave for it.';
comment on column bustia.notices.last_seen_at is 'The latest. Notices have no id, so an identical one only moves this.';
comment on column bustia.notices.mentions is 'Identity keys that the payload may hold, for export and erasure.';
comment on column bustia.notices.payload is 'The JSON.';

create table bustia.dead_letter_rows (
    id          bigint generated always as identity primary key,
    digest      bytea not null unique,
    stream_seq  bigint,
    reason      text not null,
    raw         bytea,
    mentions    text[] not null,
    occurred_at timestamptz not null,
    parked_at   timestamptz not null default now()
);

create index dead_letters_waiting on bustia.dead_letter_rows (parked_at) where raw is not null;
create index dead_letters_by_mention on bustia.dead_letter_rows using gin (mentions);

comment on table bustia.dead_letter_rows is 'Internal. What the view dead_letters reads.';
comment on column bustia.dead_letter_rows.id is 'Feeds dead_letters.id.';
comment on column bustia.dead_letter_rows.digest is 'Of the item, so that a redelivery or a replay does not park it again.';
comment on column bustia.dead_letter_rows.stream_seq is 'Feeds dead_letters.stream_seq.';
comment on column bustia.dead_letter_rows.reason is 'Feeds dead_letters.reason.';
comment on column bustia.dead_letter_rows.raw is 'Feeds dead_letters.raw. Null once discarded.';
comment on column bustia.dead_letter_rows.mentions is 'Identity keys that the item may hold, for export and erasure.';
comment on column bustia.dead_letter_rows.occurred_at is 'Meta''s time if it could be read, else the time of receipt.';
comment on column bustia.dead_letter_rows.parked_at is 'Feeds dead_letters.parked_at.';

create view bustia.dead_letters as
select id, stream_seq, reason, raw, parked_at from bustia.dead_letter_rows where raw is not null;

comment on view bustia.dead_letters is 'Items that could not be parsed, or that PostgreSQL refused as data.';
comment on column bustia.dead_letters.id is 'What the dead-letters commands take.';
comment on column bustia.dead_letters.stream_seq is 'Where the stream held the webhook.';
comment on column bustia.dead_letters.reason is 'Why it was refused.';
comment on column bustia.dead_letters.raw is 'A webhook holding just this item, or the whole body if it could not be taken apart.';
comment on column bustia.dead_letters.parked_at is 'When it was first refused.';
