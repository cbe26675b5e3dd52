delete from bustia.outbox
where lead_id = $lead and bustia.handled_by($lead, $number) = 'human'
  and case when type = 'turn.ready' then payload::jsonb #>> '{data,conversation,phone_number_id}' = $number end
