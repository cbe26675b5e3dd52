-- Makes the rows that are missing, and merges new facts into the rest by the rules of `Merged::merge`.
-- It never changes the status of a row that exists: the status guard does that.
insert into bustia.message_rows as stored (
    wamid, alias, party, phone_number_id, group_id, occurred_at, stream_seq, received_at, is_live, standby,
    direction, content_rank, content_digest, type, body, reply_to, reply_alias, payload,
    status, sent_at, delivered_at, read_at, played_at, failed_at, pricing, errors, error_code, callback_data,
    status_seqs, activity_id, last_effect)
select *,
       case when content_rank > 0 then nextval('bustia.activity_ids') end,
       $inserted + $moved + $first_content * (content_rank > 0)::int + $first_live * is_live::int
from (select unnest($wamid), unnest($alias), unnest($party), unnest($phone_number_id), unnest($group_id),
             unnest($occurred_at), unnest($stream_seq), unnest($received_at), unnest($is_live) as is_live, unnest($standby),
             unnest($direction), unnest($content_rank) as content_rank, unnest($content_digest), unnest($type),
             unnest($body), unnest($reply_to), unnest($reply_alias), unnest($payload)::jsonb,
             unnest($status), unnest($sent_at), unnest($delivered_at), unnest($read_at), unnest($played_at),
             unnest($failed_at), unnest($pricing), unnest($errors), unnest($error_code), unnest($callback_data),
             nullif(array[unnest($sent_seq), unnest($delivered_seq), unnest($read_seq), unnest($played_seq), unnest($failed_seq)],
                    '{null, null, null, null, null}'::bigint[])) batch
on conflict (wamid) do update set
    -- The better copy of the content replaces the other whole. In a rewrite a copy also replaces itself.
    (content_rank, content_digest, direction, type, body, reply_to, reply_alias, payload, occurred_at) = (
        select excluded.content_rank, excluded.content_digest, excluded.direction, excluded.type, excluded.body,
               excluded.reply_to, excluded.reply_alias, excluded.payload, excluded.occurred_at
        where (excluded.content_rank, excluded.content_digest) > (stored.content_rank, stored.content_digest)
           or ($rewrite and excluded.content_rank > 0 and excluded.content_digest = stored.content_digest)
        union all
        select stored.content_rank, stored.content_digest, stored.direction, stored.type, stored.body,
               stored.reply_to, stored.reply_alias, stored.payload,
               case when stored.content_rank > 0 then stored.occurred_at else least(stored.occurred_at, excluded.occurred_at) end
        limit 1),
    stream_seq = case when excluded.content_rank > stored.content_rank then excluded.stream_seq else stored.stream_seq end,
    activity_id = coalesce(stored.activity_id, excluded.activity_id),
    alias = coalesce(stored.alias, excluded.alias),
    -- Times take the earliest. A row from before `received_at` existed never gets one, which would be a late copy's.
    received_at = case when excluded.received_at < stored.received_at then excluded.received_at else stored.received_at end,
    sent_at = least(stored.sent_at, excluded.sent_at),
    delivered_at = least(stored.delivered_at, excluded.delivered_at),
    read_at = least(stored.read_at, excluded.read_at),
    played_at = least(stored.played_at, excluded.played_at),
    failed_at = least(stored.failed_at, excluded.failed_at),
    status_seqs = case when stored.status_seqs is null then excluded.status_seqs
                       else array[coalesce(stored.status_seqs[1], excluded.status_seqs[1]), coalesce(stored.status_seqs[2], excluded.status_seqs[2]),
                                  coalesce(stored.status_seqs[3], excluded.status_seqs[3]), coalesce(stored.status_seqs[4], excluded.status_seqs[4]),
                                  coalesce(stored.status_seqs[5], excluded.status_seqs[5])] end,
    -- The rest take the greatest, which is only a way to choose that does not depend on order.
    party = greatest(stored.party, excluded.party),
    phone_number_id = greatest(stored.phone_number_id, excluded.phone_number_id),
    group_id = greatest(stored.group_id, excluded.group_id),
    is_live = stored.is_live or excluded.is_live,
    standby = stored.standby or excluded.standby,
    pricing = greatest(stored.pricing, excluded.pricing),
    callback_data = greatest(stored.callback_data, excluded.callback_data),
    errors = greatest(stored.errors, excluded.errors),
    error_code = case when stored.errors is null or excluded.errors >= stored.errors then excluded.error_code else stored.error_code end,
    last_effect = $first_content * (excluded.content_rank > 0 and stored.content_rank = 0)::int
                + $first_live * (excluded.is_live and not stored.is_live)::int
                + $better_content * (excluded.content_rank > stored.content_rank)::int
                + $mended * ($rewrite and excluded.content_rank > 0 and excluded.content_digest = stored.content_digest
                     and (excluded.direction, excluded.type, excluded.body, excluded.reply_to, excluded.occurred_at)
                         is distinct from (stored.direction, stored.type, stored.body, stored.reply_to, stored.occurred_at))::int
        -- A status that only follows an earlier one moves nothing, and most do.
                + $moved * (excluded.content_rank > 0
                            or (stored.content_rank = 0 and excluded.occurred_at < stored.occurred_at)
                            or coalesce(excluded.received_at < stored.received_at, false)
                            or coalesce(excluded.party, '') > coalesce(stored.party, '')
                            or coalesce(excluded.phone_number_id, '') > coalesce(stored.phone_number_id, '')
                            or coalesce(excluded.group_id, '') > coalesce(stored.group_id, ''))::int
-- A redelivery writes nothing.
where (excluded.content_rank, excluded.content_digest) > (stored.content_rank, stored.content_digest)
   or (stored.content_rank = 0 and excluded.occurred_at < stored.occurred_at)
   or ($rewrite and excluded.content_rank > 0 and excluded.content_digest = stored.content_digest
       and (excluded.content_rank, excluded.direction, excluded.type, excluded.body, excluded.reply_to, excluded.reply_alias, excluded.occurred_at)
           is distinct from (stored.content_rank, stored.direction, stored.type, stored.body, stored.reply_to, stored.reply_alias, stored.occurred_at))
   or excluded.received_at < stored.received_at
   -- A status that is about to pass the guard gets its time there. If it brings nothing else, the row is only locked here.
   or exists (select from (values ('sent', excluded.sent_at, stored.sent_at), ('delivered', excluded.delivered_at, stored.delivered_at),
                                  ('read', excluded.read_at, stored.read_at), ('played', excluded.played_at, stored.played_at),
                                  ('failed', excluded.failed_at, stored.failed_at)) times (status, given, known)
              where given < coalesce(known, 'infinity')
                and not (status is not distinct from excluded.status
                         and coalesce(stored.status, 'none') || ' to ' || status = any($guarded_steps)))
   or excluded.party > coalesce(stored.party, '')
   or excluded.phone_number_id > coalesce(stored.phone_number_id, '')
   or excluded.group_id > coalesce(stored.group_id, '')
   or excluded.is_live > stored.is_live
   or excluded.standby > stored.standby
   or excluded.pricing > coalesce(stored.pricing, '')
   or excluded.callback_data > coalesce(stored.callback_data, '')
   or excluded.errors > coalesce(stored.errors, '')
returning wamid, party, phone_number_id, last_effect
