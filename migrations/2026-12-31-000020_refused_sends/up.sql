alter table bustia.send_rows add is_paid boolean not null default false, add refused_wamids text[] not null default '{}';
update bustia.send_rows set is_paid = true where state = 'queued' and content ->> 'type' = 'template';

comment on column bustia.send_rows.is_paid is 'Whether a payment fault holds it: a template, or one that Meta has refused for such a fault.';
comment on column bustia.send_rows.refused_wamids is 'Its earlier calls, which Meta took and then refused in a status. Their statuses no longer count.';

-- So that replies are found behind a campaign that is held, without reading its rows.
drop index bustia.sends_queued;
create index sends_queued on bustia.send_rows (phone_number_id, is_bulk, created_at, is_paid) where state = 'queued';

alter table bustia.senders add only_paid boolean not null default false, drop constraint senders_pkey, add primary key (phone_number_id, only_paid);

comment on column bustia.senders.only_paid is 'Whether the trouble holds only paid messages. A number can have one of each kind.';

-- A send that has failed is not due again, so that column says when it was last dealt with.
create index sends_failed on bustia.send_rows (due_at) where state = 'failed';
