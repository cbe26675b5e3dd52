alter table bustia.leads add last_ad_id text, add last_ctwa_clid text, add last_ad_at timestamptz;
comment on column bustia.leads.last_ad_id is 'The latest ad or post that they came from.';
comment on column bustia.leads.last_ctwa_clid is 'The click id of that visit.';
comment on column bustia.leads.last_ad_at is 'When they wrote from it.';

-- The stored messages still say which ads people came from. Every database works that out, so it is no decision.
select set_config('bustia.writer', 'catching up', true);
alter table bustia.leads disable trigger stamp_change;
update bustia.identities set profile = (profile::jsonb || jsonb_build_object('later_ad', latest.ad))::json
from (select key, since, ad from bustia.identities, lateral (
          select jsonb_build_object('at', extract(epoch from occurred_at)::bigint, 'lacks_click', click is null, 'id', id, 'click', click) as ad
          from bustia.message_rows,
               lateral (select payload #>> '{referral,source_id}', payload #>> '{referral,ctwa_clid}') referral (id, click)
          where party = key and occurred_at > greatest(since, to_timestamp((profile #>> '{ad,at}')::bigint))
            and occurred_at <= least(until, now()) and direction = 'inbound' and coalesce(id, click) is not null
          order by occurred_at desc, click is not null desc, id collate "C" desc nulls last limit 1) found
      where profile -> 'ad' is not null) latest
where (identities.key, identities.since) = (latest.key, latest.since);

update bustia.leads set (last_ad_id, last_ctwa_clid, last_ad_at) = (ad ->> 'id', ad ->> 'click', to_timestamp((ad ->> 'at')::bigint))
from (select distinct on (person) person, ad from bustia.identities, coalesce(profile -> 'later_ad', profile -> 'ad') ad
      where is_lead and ad is not null order by person, (ad ->> 'at')::bigint desc) latest
where id = person;
-- A CRM's deferred triggers must have run before the table is altered again.
set constraints all immediate;
alter table bustia.leads enable trigger stamp_change;
select set_config('bustia.writer', '', true);

create trigger journal_ad after update on bustia.leads for each row
    when (new.revision <> old.revision and new.last_ad_at is distinct from old.last_ad_at) execute function bustia.journal_lead();

-- lead.updated names the fields that changed.
alter table bustia.lead_changes add fields text[] not null default '{}';
comment on column bustia.lead_changes.fields is 'The columns that changed.';

create or replace function bustia.note_change() returns trigger language plpgsql security definer set search_path = '' as $$
begin
    if exists (select from bustia.destinations where 'lead.updated' = any(types)) then
        insert into bustia.lead_changes (lead_id, fields)
        select new.id, array(select field from unnest(tg_argv) field where after -> field <> before -> field)
        from to_jsonb(old) before, to_jsonb(new) after;
        perform pg_notify('bustia_queue', '');
    end if;
    return null;
end $$;

drop trigger note_change on bustia.leads;
create trigger note_change after update on bustia.leads for each row
    when ((new.phone, new.name, new.username, new.address_book_name, new.status, new.source, new.external_id, new.ad_id,
           new.ctwa_clid, new.marketing_opt_out, new.last_ad_id, new.last_ctwa_clid, new.last_ad_at)
          is distinct from
          (old.phone, old.name, old.username, old.address_book_name, old.status, old.source, old.external_id, old.ad_id,
           old.ctwa_clid, old.marketing_opt_out, old.last_ad_id, old.last_ctwa_clid, old.last_ad_at)
          and current_setting('bustia.muted', true) is distinct from 'on')
    execute function bustia.note_change(phone, "name", username, address_book_name, status, source, external_id, ad_id,
                                        ctwa_clid, marketing_opt_out, last_ad_id, last_ctwa_clid, last_ad_at);
