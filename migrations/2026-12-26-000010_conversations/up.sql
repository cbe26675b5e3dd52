alter table bustia.message_rows add received_at timestamptz;

comment on column bustia.message_rows.received_at is 'Feeds messages.received_at. Null for a message stored before there was such a column.';

-- An edit or a revoke counts only if it comes from the sender of its target. One that was dated in the future,
-- which has content_rank 35, loses to any other.
create or replace view bustia.messages as
select m.wamid,
       holder.person as lead_id,
       m.phone_number_id,
       m.group_id,
       m.direction,
       m.type,
       coalesce((select edit.body from bustia.message_rows edit
                 where edit.type = 'edit' and (edit.reply_to = m.wamid or edit.reply_alias = m.alias)
                   and edit.direction = m.direction and (m.direction = 'outbound' or edit.party = m.party or exists (
                       select from bustia.identities where key = edit.party and person = holder.person))
                 order by edit.content_rank = 35, edit.occurred_at desc, edit.body collate "C" desc nulls last limit 1),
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
        where edit.type = 'edit' and (edit.reply_to = m.wamid or edit.reply_alias = m.alias)
                   and edit.direction = m.direction and (m.direction = 'outbound' or edit.party = m.party or exists (
                       select from bustia.identities where key = edit.party and person = holder.person))) as edited_at,
       (select min(revoke.occurred_at) filter (where revoke.type = 'revoke') from bustia.message_rows revoke
        where revoke.type = 'revoke' and (revoke.reply_to = m.wamid or revoke.reply_alias = m.alias)
                   and revoke.direction = m.direction and (m.direction = 'outbound' or revoke.party = m.party or exists (
                       select from bustia.identities where key = revoke.party and person = holder.person))) as revoked_at,
       -- A removal has no body, and comes first in a tie.
       (select array_agg(latest.body order by latest.body collate "C") filter (where latest.body is not null)
        from (select distinct on (r.direction, case r.direction when 'inbound' then coalesce(i.person::text, r.party) end) r.body
              from bustia.message_rows r
              left join bustia.identities i on i.key = r.party and r.occurred_at > i.since and r.occurred_at <= i.until
              where r.type = 'reaction' and (r.reply_to = m.wamid or r.reply_alias = m.alias)
              order by r.direction, case r.direction when 'inbound' then coalesce(i.person::text, r.party) end,
                       r.content_rank = 35, r.occurred_at desc, r.body collate "C" desc nulls first) latest) as reactions,
       m.payload,
       coalesce(m.received_at, m.occurred_at) as received_at
from bustia.message_rows m
left join bustia.identities holder
       on holder.key = m.party and m.occurred_at > holder.since and m.occurred_at <= holder.until and holder.is_lead;

comment on column bustia.messages.received_at is 'When its first webhook came, plus a microsecond for each item before it in the body. Order by occurred_at, then by this.';

create table bustia.conversations (
    lead_id          bigint not null,
    phone_number_id  text collate "C" not null,
    last_message_at  timestamptz,
    last_wamid       text collate "C",
    last_inbound_at  timestamptz,
    window_closes_at timestamptz,
    primary key (lead_id, phone_number_id)
);

comment on table bustia.conversations is 'One row for each living lead and business number. Bustia writes it.';
comment on column bustia.conversations.lead_id is 'The living lead.';
comment on column bustia.conversations.phone_number_id is 'The business number, by Meta''s id.';
comment on column bustia.conversations.last_message_at is 'Of the latest message in either direction, leaving out groups, edits, revokes and reactions.';
comment on column bustia.conversations.last_wamid is 'That message. Null if there is none, as when they have only called.';
comment on column bustia.conversations.last_inbound_at is 'Their latest live message that opens the reply window.';
comment on column bustia.conversations.window_closes_at is '24 hours after that, or after their latest call. Null if it never opened.';

-- The one statement of what a conversation is, for ingest and for the filling below. It compares rows, and does
-- not say `party = key`, so that the planner cannot prefer the index on time alone.
create function bustia.conversation_of(lead bigint, number text)
returns table (last_message_at timestamptz, last_wamid text, last_inbound_at timestamptz, window_closes_at timestamptz)
language sql stable as $$
    select max(latest.occurred_at),
           (array_agg(latest.wamid order by latest.occurred_at desc nulls last, latest.received_at desc, latest.wamid desc))[1],
           max(inbound.occurred_at),
           greatest(max(inbound.occurred_at), to_timestamp(max((profile -> 'calls' ->> number)::bigint))) + interval '24 hours'
    from bustia.identities
    left join lateral (
        select wamid, occurred_at, coalesce(received_at, occurred_at) as received_at from bustia.message_rows
        where (party, occurred_at) > (key, since) and (party, occurred_at) <= (key, least(until, now() + interval '2 hours'))
          and phone_number_id = number and group_id is null and coalesce(type, '') not in ('edit', 'revoke', 'reaction')
        order by party desc, 2 desc, 3 desc, 1 desc limit 1) latest on true
    left join lateral (
        select occurred_at from bustia.message_rows
        where (party, occurred_at) > (key, since) and (party, occurred_at) <= (key, least(until, now() + interval '2 hours'))
          and phone_number_id = number and group_id is null and type not in ('edit', 'revoke', 'system')
          and direction = 'inbound' and is_live
        order by party desc, 1 desc limit 1) inbound on true
    where person = lead and is_lead
$$;

-- A call of the last day still holds a window open. It was kept only as a notice, which names the caller.
with calls as (
    select key, since, notice.phone_number_id as number, max(extract(epoch from notice.occurred_at)::bigint) as seconds
    from bustia.notices notice
    join bustia.identities on key = any(mentions) and occurred_at > since and occurred_at <= until
    where last_seen_at > now() - interval '24 hours' and field = 'calls' and notice.phone_number_id is not null
      and (payload @> '{"calls": [{"event": "connect", "direction": "USER_INITIATED"}]}' or payload @> '{"statuses": [{"status": "ACCEPTED"}]}')
    group by 1, 2, 3)
update bustia.identities held set profile = (profile::jsonb || jsonb_build_object('calls', by_number))::json
from (select key, since, jsonb_object_agg(number, seconds) as by_number from calls group by 1, 2) called
where (held.key, held.since) = (called.key, called.since);

insert into bustia.conversations
select person, number, conversation.*
from (select person, phone_number_id as number
      from bustia.identities join bustia.message_rows on party = key and occurred_at > since and occurred_at <= until where is_lead
      union
      select person, json_object_keys(profile -> 'calls') from bustia.identities where is_lead) pairs,
     bustia.conversation_of(person, number) conversation
where last_wamid is not null or window_closes_at is not null;

create index conversations_by_time on bustia.conversations (last_message_at, lead_id);
create index conversations_by_window on bustia.conversations (window_closes_at);
create index leads_by_ad on bustia.leads (ad_id) where ad_id is not null;
-- Unlike a B-tree, this kind of index takes a value of any length.
create index messages_by_callback_data on bustia.message_rows using spgist (callback_data) where callback_data is not null;
