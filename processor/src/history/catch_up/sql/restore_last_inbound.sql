-- A fact can be older than the webhooks that this database has, and has then moved this time back.
update bustia.identities held set profile = jsonb_set(profile::jsonb, '{last_inbound}', to_jsonb(seconds))::json
from (select key, since, extract(epoch from occurred_at)::bigint as seconds
      from bustia.identities, lateral (
          select occurred_at from bustia.message_rows
          where (party, occurred_at) > (key, since) and (party, occurred_at) <= (key, until) and direction = 'inbound' and is_live
          order by party desc, occurred_at desc limit 1) latest
      where person = any($people) and is_lead) stored
where (held.key, held.since) = (stored.key, stored.since) and seconds > coalesce((profile ->> 'last_inbound')::bigint, 0)
