select bustia.lock_people(
    $keys || array(select party from unnest($wamids) named,
                          lateral (select party from bustia.message_rows where wamid = named and party is not null offset 0) message
                   union all
                   select 'external id ' || named from unnest($external_ids) named),
    array(select living from unnest($leads) named,
                 lateral (select coalesce(merged_into, id) as living from bustia.leads where id = named offset 0) lead))
