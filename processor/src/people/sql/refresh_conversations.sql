-- Each `offset 0` keeps a look-up from becoming a scan of a table that the planner last saw empty.
with regrouped as (select * from bustia.identities where person = any($regrouped) and is_lead),
     pairs (lead, number) as (
         select person, number collate "C" from unnest($key, $number) touched (key, number),
           lateral (select person from bustia.identities where key = touched.key and is_lead offset 0) holder
         union select person, phone_number_id from regrouped,
           lateral (select distinct phone_number_id from bustia.message_rows where party = key offset 0) numbers
         union select person, json_object_keys(profile -> 'calls') from regrouped
         union select lead_id, phone_number_id from bustia.conversations where lead_id = any($regrouped)),
     fresh as (select lead, number, conversation.*, last_wamid is null and window_closes_at is null as is_empty
               from pairs, bustia.conversation_of(lead, number) conversation),
     ended as (delete from bustia.conversations where lead_id = any(array(select lead from fresh where is_empty))
          and (lead_id, phone_number_id) in (select lead, number from fresh where is_empty))
insert into bustia.conversations as stored (lead_id, phone_number_id, last_message_at, last_wamid, last_inbound_at, window_closes_at)
select lead, number, last_message_at, last_wamid, last_inbound_at, window_closes_at from fresh where not is_empty
on conflict (lead_id, phone_number_id) do update
set last_message_at = excluded.last_message_at, last_wamid = excluded.last_wamid,
    last_inbound_at = excluded.last_inbound_at, window_closes_at = excluded.window_closes_at
where (excluded.last_message_at, excluded.last_wamid, excluded.last_inbound_at, excluded.window_closes_at)
      is distinct from (stored.last_message_at, stored.last_wamid, stored.last_inbound_at, stored.window_closes_at)
