select id, '' as wamid, to_jsonb(lead) - '{id,updated_at,revision,opt_out_set_at}'::text[] as columns from bustia.leads lead
where id = any($leads || array(select person from bustia.identities where key = any($keys)))
union all
select null, wamid, to_jsonb(message) - 'wamid' from bustia.messages message where wamid = any($wamids)
