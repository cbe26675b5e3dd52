alter table bustia.message_rows add standby boolean not null default false;

comment on column bustia.message_rows.standby is 'Whether its content came on the field standby.';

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
       coalesce(m.received_at, m.occurred_at) as received_at,
       m.standby
from bustia.message_rows m
left join bustia.identities holder
       on holder.key = m.party and m.occurred_at > holder.since and m.occurred_at <= holder.until and holder.is_lead;

comment on column bustia.messages.standby is 'Whether it came while Meta''s agent or another partner held the thread, which a bot should then leave alone.';
