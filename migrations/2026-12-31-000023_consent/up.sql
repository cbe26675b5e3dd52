alter table bustia.leads add consented_at timestamptz;

comment on column bustia.leads.consented_at is 'When the customer last agreed to marketing, as you know it. Only a time after their stop lifts that.';

-- Stops that a CRM had lifted stay lifted.
update bustia.leads lead set consented_at = opt_out_set_at
where not marketing_opt_out and 'marketing_opt_out' = any(pinned)
  and exists (select from bustia.identities where person = lead.id and profile -> 'opt_out' ->> 2 = 'true');

-- The API and SQL both come through here. Triggers fire by name, so this one sees the pins that the others have set.
create function bustia.weigh_consent() returns trigger language plpgsql security definer set search_path = '' as $$
declare
    stopped_at timestamptz;
begin
    if new.consented_at > clock_timestamp() + interval '1 minute' then
        raise check_violation using message = 'consented_at is in the future';
    end if;
    if new.consented_at > coalesce(old.consented_at, '-infinity') and old.marketing_opt_out and new.marketing_opt_out
       and ('marketing_opt_out' <> all(new.pinned) or new.consented_at > new.opt_out_set_at) then
        new.marketing_opt_out := false;
        new.opt_out_set_at := clock_timestamp();
        new.pinned := array(select unnest(new.pinned) union select 'marketing_opt_out' order by 1);
    end if;
    if new.marketing_opt_out or 'marketing_opt_out' <> all(new.pinned) then
        return new;
    end if;

    -- The customer's own latest choice, if it is a stop. A choice is [trust, seconds, is_stop], and a file's is typed.
    select case when choice ->> 2 = 'true' then to_timestamp((choice ->> 1)::bigint) end into stopped_at
    from (select profile -> 'opt_out' as choice from bustia.identities where person = new.id) choices
    where choice ->> 0 <> 'typed'
    order by choice ->> 0 = 'live' desc, (choice ->> 1)::bigint desc, choice ->> 2 desc
    limit 1;
    if stopped_at >= date_trunc('second', coalesce(new.consented_at, '-infinity')) then
        new.marketing_opt_out := true;
        new.opt_out_set_at := old.opt_out_set_at;
        new.pinned := array_remove(new.pinned, 'marketing_opt_out');
    end if;
    return new;
end $$;

create trigger weigh_consent before update on bustia.leads for each row
    when ((old.marketing_opt_out and not new.marketing_opt_out) or new.consented_at is distinct from old.consented_at)
    execute function bustia.weigh_consent();
