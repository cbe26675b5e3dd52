select entry_at, entry_seq, copied_at, refilled_at, needs_snapshot, snapshot_at, snapshot_bytes, later_bytes, released_send_seq,
       incarnation,
       has_journal_in is not null as has_met_a_journal,
       has_journal_in is not distinct from incarnation as has_journal,
       has_webhooks_in is not distinct from incarnation as has_webhooks,
       (select max(id) from bustia.facts) is not null as has_facts,
       clock_timestamp() as read_at
from bustia.journal, bustia.incarnation()
