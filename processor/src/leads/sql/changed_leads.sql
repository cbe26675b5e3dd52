(select id, updated_at from bustia.leads
 where (updated_at, id) > ($after_time, $after_id) and updated_at < $settled order by 2, 1 limit $limit)
union all
(select id, deleted_at from bustia.deleted_leads
 where (deleted_at, id) > ($after_time, $after_id) and deleted_at < $settled order by 2, 1 limit $limit)
order by 2, 1 limit $limit
