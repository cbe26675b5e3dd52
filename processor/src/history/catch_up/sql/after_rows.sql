-- Events that waited in the backup, and have been heard since or have lost their destination.
delete from bustia.outbox event
where not exists (select from bustia.destinations where name = destination and (is_journaled or not coalesce(stream_seq <@ heard, false)));

-- Their owners' memory of the queues is out of date.
update bustia.destinations set (owner, owned_until) = (null, null) where owner is not null;

update bustia.message_rows set activity_id = nextval('bustia.activity_ids') where content_rank >= 50 and activity_id is null;

update bustia.installation set horizon = swept_to where swept_to > coalesce(horizon, '-infinity');

-- A dead letter that a retry has stored since is stored again, with the rest of its webhook.
with reopened as (delete from bustia.dead_letter_rows where raw is not null and digest in (select digest from bustia.retried_letters)
                  returning stream_seq)
update bustia.stream_progress
set applied = applied - (select range_agg(int8range(stream_seq, stream_seq + 1)) from reopened where stream_seq is not null)
where exists (select from reopened where stream_seq is not null);

select setval('bustia.merges_id_seq', max(id)) from bustia.merges having max(id) >= (select last_value from bustia.merges_id_seq);
select setval('bustia.lead_changes_id_seq', max(id)) from bustia.lead_changes
having max(id) >= (select last_value from bustia.lead_changes_id_seq);

select pg_notify('bustia_queue', '');
