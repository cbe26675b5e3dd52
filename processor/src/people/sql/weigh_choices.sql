-- The later choice wins. Meta's times are whole seconds, so within one second a stop does. Against a dated
-- stop, a CRM's `false` counts only from `consented_at`.
with pinned as (select id, is_stop, marketing_opt_out <> is_stop as differs,
                       case when is_stop and not marketing_opt_out and at > 'epoch'
                            then at >= date_trunc('second', consented_at) or consented_at is null
                            else at > opt_out_set_at or (is_stop and at = date_trunc('second', opt_out_set_at))
                                 or opt_out_set_at is null end as wins
                from unnest($id, $at, $is_stop) choice (id, at, is_stop) join bustia.leads using (id)
                where 'marketing_opt_out' = any(pinned)
                for no key update of leads),
     released as (update bustia.leads lead
                  set marketing_opt_out = is_stop, pinned = array_remove(lead.pinned, 'marketing_opt_out'),
                      updated_at = now(), revision = revision + 1
                  from pinned where lead.id = pinned.id and wins)
select id, wins and differs as is_changed from pinned
