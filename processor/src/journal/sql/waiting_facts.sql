select id, made_at, relation, is_deletion, rows, number = $most_facts or bytes >= $most_bytes as fills_the_entry
from (select *, row_number() over (order by id) as number, sum(octet_length(rows)) over (order by id) as bytes
      from bustia.facts order by id limit $most_facts) oldest
where bytes - octet_length(rows) < $most_bytes
order by id
