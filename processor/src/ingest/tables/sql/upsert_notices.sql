-- A notice has no id, so one with the same content only widens the period in which it was seen, and whom it concerns.
with written as (
    insert into bustia.notices as stored
        (digest, field, kind, about_account, account_id, phone_number_id, occurred_at, last_seen_at, payload, mentions)
    select digest, field, kind, about_account, account_id, phone_number_id, first, last, payload::jsonb,
           array(select distinct json_array_elements_text(mentions::json))
    from unnest($digest, $field, $kind, $about_account, $account_id, $phone_number_id, $first, $last, $payload, $mentions)
         batch (digest, field, kind, about_account, account_id, phone_number_id, first, last, payload, mentions)
    on conflict (digest) do update
    set occurred_at = least(stored.occurred_at, excluded.occurred_at),
        last_seen_at = greatest(stored.last_seen_at, excluded.last_seen_at),
        mentions = array(select distinct unnest(stored.mentions || excluded.mentions))
    where excluded.occurred_at < stored.occurred_at or excluded.last_seen_at > stored.last_seen_at
       or not stored.mentions @> excluded.mentions
    returning id, digest, xmax = 0 as is_new)
select id, digest from written where is_new
