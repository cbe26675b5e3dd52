alter table bustia.leads add opt_out_set_at timestamptz;

comment on column bustia.leads.opt_out_set_at is 'When a person or a CRM last set marketing_opt_out. A later choice by the customer wins.';
comment on column bustia.leads.marketing_opt_out is 'Whether the latest choice, the customer''s or the CRM''s, is to stop marketing.';
comment on column bustia.leads.phone is 'Digits only, as Meta last spelt the number. Null for someone known only by user id, or whose number has passed to someone else. Set it to correct it.';
comment on column bustia.leads.last_inbound_at is 'Their latest live message of any kind. The reply window is in conversations.';

-- A pin had no time, so it gets the latest that it can have had. Nothing changes for a CRM's triggers to hear.
update bustia.leads set opt_out_set_at = updated_at, revision = revision + 1 where 'marketing_opt_out' = any(pinned);

-- It runs as Bustia, since a CRM's role cannot write to the internal table.
create function bustia.follow_edit() returns trigger language plpgsql security definer set search_path = '' as $$
begin
    if new.merged_into is distinct from old.merged_into then
        raise 'merged_into cannot be set in SQL: use `bustia-processor merge` or `split`, or POST /v1/leads/{id}/merge or /split';
    end if;
    if new.marketing_opt_out <> old.marketing_opt_out then
        new.opt_out_set_at := clock_timestamp();
    end if;
    if new.phone is distinct from old.phone and new.merged_into is null then
        if exists (select from bustia.leads
                   where phone = regexp_replace(new.phone, '[^0-9]', '', 'g') and id <> new.id
                     and merged_into is null and external_id is not null) then
            raise unique_violation using message =
                'another lead with its own external_id has that phone: correct that lead first, or use `bustia-processor merge`';
        end if;
        insert into bustia.lead_edits values (new.id) on conflict do nothing;
        perform pg_notify('bustia_queue', '');
    end if;
    return new;
end $$;

create trigger follow_edit before update on bustia.leads
    for each row when (new.revision = old.revision) execute function bustia.follow_edit();

create function bustia.refuse_delete() returns trigger language plpgsql as $$
begin
    raise 'deleting a lead would leave its messages and identities: use `bustia-processor erase --lead %`', old.id;
end $$;

-- A lead that was erased and emptied has nothing left behind it.
create trigger refuse_delete before delete on bustia.leads
    for each row when (old.erased_at is null and current_setting('bustia.erasing', true) is distinct from 'on')
    execute function bustia.refuse_delete();
