-- A lead has the last word. Someone with no lead has only their own choice.
with held (key, since) as (select * from unnest($key, $since))
select from bustia.leads where id = any($lead_ids) and merged_into is null and marketing_opt_out
union all
select from held join bustia.identities using (key, since) where not is_lead and profile -> 'opt_out' ->> 2 = 'true'
