-- Both views below show it.
alter table bustia.send_rows add author text;
comment on column bustia.send_rows.author is 'Who asked for it: the name that the request gave, or else its token''s.';
create index sends_by_wamid on bustia.send_rows (wamid) where wamid is not null;

-- A rank of 55 or more is that of a message whose content was removed.
create or replace view bustia.messages as
select m.wamid,
       holder.person as lead_id,
       m.phone_number_id,
       m.group_id,
       m.direction,
       m.type,
       case when amendments.revoked_at is not null or m.content_rank >= 55 then null
            when not amendments.exist then m.body else
       coalesce((select edit.body from bustia.message_rows edit
                 where edit.type = 'edit' and (edit.reply_to = m.wamid or edit.reply_alias = m.alias)
                   and edit.direction = m.direction and (m.direction = 'outbound' or edit.party = m.party or exists (
                       select from bustia.identities where key = edit.party and person = holder.person))
                 order by edit.content_rank = 35, edit.occurred_at desc, edit.body collate "C" desc nulls last limit 1),
                m.body) end as body,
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
       case when amendments.exist then
       (select max(edit.occurred_at) filter (where edit.type = 'edit') from bustia.message_rows edit
        where edit.type = 'edit' and (edit.reply_to = m.wamid or edit.reply_alias = m.alias)
                   and edit.direction = m.direction and (m.direction = 'outbound' or edit.party = m.party or exists (
                       select from bustia.identities where key = edit.party and person = holder.person))) end as edited_at,
       case when m.type is distinct from 'edit' then amendments.revoked_at end as revoked_at,
       -- A removal has no body, and comes first in a tie.
       case when amendments.exist then
       (select array_agg(latest.body order by latest.body collate "C") filter (where latest.body is not null)
        from (select distinct on (r.direction, case r.direction when 'inbound' then coalesce(i.person::text, r.party) end) r.body
              from bustia.message_rows r
              left join bustia.identities i on i.key = r.party and r.occurred_at > i.since and r.occurred_at <= i.until
              where r.type = 'reaction' and (r.reply_to = m.wamid or r.reply_alias = m.alias)
              order by r.direction, case r.direction when 'inbound' then coalesce(i.person::text, r.party) end,
                       r.content_rank = 35, r.occurred_at desc, r.body collate "C" desc nulls first) latest) end as reactions,
       case when amendments.revoked_at is null and m.content_rank < 55 then m.payload end as payload,
       coalesce(m.received_at, m.occurred_at) as received_at,
       m.standby,
       case when m.content_rank >= 55 then to_timestamp((m.payload ->> 'redacted_at')::bigint) end as redacted_at,
       case when m.content_rank >= 50 then (select author from bustia.send_rows where wamid = m.wamid limit 1) end as author
from bustia.message_rows m
left join bustia.identities holder
       on holder.key = m.party and m.occurred_at > holder.since and m.occurred_at <= holder.until and holder.is_lead
-- Few messages have an edit, a revoke or a reaction, so one look-up spares the rest. An edit is hidden with the message
-- that it edits.
left join lateral (
    select count(*) > 0 as exist,
           min(later.occurred_at) filter (
               where later.type = 'revoke' and later.direction = m.direction
                 and (m.direction = 'outbound' or later.party = m.party or exists (
                     select from bustia.identities where key = later.party and person = holder.person))) as revoked_at
    from bustia.message_rows later
    where later.type in ('edit', 'revoke', 'reaction')
      and (later.reply_to = case m.type when 'edit' then coalesce(
               (select wamid from bustia.message_rows where wamid = m.reply_to or alias = m.reply_alias limit 1), m.reply_to)
               else m.wamid end
           or later.reply_alias = case m.type when 'edit' then
               (select alias from bustia.message_rows where wamid = m.reply_to or alias = m.reply_alias limit 1)
               else m.alias end)) amendments on true;

comment on column bustia.messages.redacted_at is 'When its content was removed for good, on request.';
comment on column bustia.messages.revoked_at is 'When its sender deleted it for everyone. It then shows no body and no payload.';

alter table bustia.send_rows add shown_content jsonb;

comment on column bustia.send_rows.shown_content is 'Set if the content holds a login code, which this masks, or was removed. Such a send is never put back in the queue.';

create or replace view bustia.sends as
select send.id, send.state, coalesce(named.merged_into, named.id, holder.person) as lead_id, send.recipient,
       send.phone_number_id, coalesce(send.shown_content, send.content) as content, send.wamid, send.error_code, send.reason,
       send.created_at, send.expires_at, send.called_at, send.author
from bustia.send_rows send
left join bustia.leads named on named.id = send.lead_id
left join bustia.identities holder
       on holder.key = send.party and send.created_at > holder.since and send.created_at <= holder.until and holder.is_lead;

comment on column bustia.sends.content is 'As it was given, but for a login code. Null for a send that a restore forgot.';
comment on column bustia.messages.author is 'Who asked for it, if it was sent through Bustia.';
comment on column bustia.sends.author is 'Who asked for it: the name that the request gave, or else its token''s.';

-- `marks` names messages by their wamids, and has for each what is shown in place of its content.
create function bustia.message_without(message jsonb, marks jsonb) returns jsonb language sql immutable
return case when not coalesce(marks ? (message ->> 'wamid'), false) or not message ? 'body' then message
            else message || '{"body": null, "payload": null}' || (marks -> (message ->> 'wamid'))
                         || case when message ? 'files' then '{"media": null, "files": []}'::jsonb else '{}' end end;

-- An event's data holds messages, and a turn's holds lists of them.
create function bustia.event_without(payload text, marks jsonb) returns text language sql immutable
return jsonb_set(payload::jsonb, '{data}', (
    select jsonb_object_agg(key, case when key not in ('messages', 'history') then bustia.message_without(value, marks) else (
        select coalesce(jsonb_agg(bustia.message_without(message, marks) order by place), '[]')
        from jsonb_array_elements(value) with ordinality told (message, place)) end)
    from jsonb_each(payload::jsonb -> 'data')))::text;

-- As events spell it, whatever the session's time zone.
create function bustia.event_time(at timestamptz) returns jsonb language sql stable set timezone = 'UTC' return to_jsonb(at);
