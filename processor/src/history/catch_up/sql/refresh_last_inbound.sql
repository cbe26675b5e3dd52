update bustia.leads set last_inbound_at = derived.at
from (select person, to_timestamp(max((profile ->> 'last_inbound')::bigint)) as at
      from bustia.identities where person = any($leads) group by person) derived
where id = person and last_inbound_at is distinct from derived.at
