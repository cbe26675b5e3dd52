create table bustia.send_rows (
    id              text collate "C" primary key,
    state           text not null check (state in ('queued', 'accepted', 'unknown', 'failed', 'cancelled')),
    request_digest  bytea,
    lead_id         bigint,
    recipient       text,
    party           text collate "C",
    order_key       text collate "C",
    phone_number_id text collate "C",
    content         jsonb,
    is_bulk         boolean not null default false,
    created_at      timestamptz not null default now(),
    expires_at      timestamptz,
    due_at          timestamptz not null default now(),
    claim           bigint,
    calls           integer not null default 0,
    called_at       timestamptz,
    pair_free_at    timestamptz,
    holds_until     timestamptz,
    wamid           text collate "C",
    wa_id           text,
    has_status      boolean not null default false,
    error_code      integer,
    reason          text,
    needs_follow_up boolean not null default false,
    told_state      text
) with (fillfactor = 80);

create index sends_queued on bustia.send_rows (phone_number_id, is_bulk, created_at) where state = 'queued';
create index sends_expiring on bustia.send_rows (expires_at) where state = 'queued';
create index sends_in_order on bustia.send_rows (order_key, created_at) where state = 'queued' or holds_until is not null;
create index sends_claimed on bustia.send_rows (due_at) where claim is not null;
create index sends_to_follow_up on bustia.send_rows (due_at) where needs_follow_up;
create index sends_by_call on bustia.send_rows (phone_number_id, called_at) where called_at is not null;
create index sends_by_party on bustia.send_rows (party, pair_free_at);
create index sends_by_lead on bustia.send_rows (lead_id) where lead_id is not null;
create index sends_by_time on bustia.send_rows (created_at);

comment on table bustia.send_rows is 'Internal. What the view sends reads. A row with no request is a send that a restore forgot.';
comment on column bustia.send_rows.id is 'A hash of the Idempotency-Key, so that it is the same after a restore.';
comment on column bustia.send_rows.state is 'Feeds sends.state.';
comment on column bustia.send_rows.request_digest is 'Tells a repeat from another use of the key.';
comment on column bustia.send_rows.lead_id is 'The lead that the caller named, if they named one.';
comment on column bustia.send_rows.recipient is 'Feeds sends.recipient.';
comment on column bustia.send_rows.party is 'The recipient''s identity key when it was queued.';
comment on column bustia.send_rows.order_key is 'One of the person''s keys. Sends with the same key and number go one at a time.';
comment on column bustia.send_rows.phone_number_id is 'Feeds sends.phone_number_id.';
comment on column bustia.send_rows.content is 'Feeds sends.content.';
comment on column bustia.send_rows.is_bulk is 'Others overtake it.';
comment on column bustia.send_rows.created_at is 'Feeds sends.created_at, and gives its turn.';
comment on column bustia.send_rows.expires_at is 'Feeds sends.expires_at.';
comment on column bustia.send_rows.due_at is 'When it may be tried or followed up, or when its claim runs out.';
comment on column bustia.send_rows.claim is 'Set while a processor may be calling Meta.';
comment on column bustia.send_rows.calls is 'How often it was claimed. The journal in NATS knows better after a restore.';
comment on column bustia.send_rows.called_at is 'Feeds sends.called_at.';
comment on column bustia.send_rows.pair_free_at is 'When the recipient''s allowance is whole again, counting this send.';
comment on column bustia.send_rows.holds_until is 'The recipient''s next send waits for a status of this one, until then.';
comment on column bustia.send_rows.wamid is 'Feeds sends.wamid.';
comment on column bustia.send_rows.wa_id is 'The number under which Meta''s answer knew the recipient.';
comment on column bustia.send_rows.has_status is 'Whether any status has come.';
comment on column bustia.send_rows.error_code is 'Feeds sends.error_code.';
comment on column bustia.send_rows.reason is 'Feeds sends.reason.';
comment on column bustia.send_rows.needs_follow_up is 'Its message has yet to be recorded, or its state to be announced.';
comment on column bustia.send_rows.told_state is 'The state at the last follow-up.';

create view bustia.sends as
select send.id, send.state, coalesce(named.merged_into, named.id, holder.person) as lead_id, send.recipient,
       send.phone_number_id, send.content, send.wamid, send.error_code, send.reason,
       send.created_at, send.expires_at, send.called_at
from bustia.send_rows send
left join bustia.leads named on named.id = send.lead_id
left join bustia.identities holder
       on holder.key = send.party and send.created_at > holder.since and send.created_at <= holder.until and holder.is_lead;

comment on view bustia.sends is 'One row for each message that Bustia was asked to send.';
comment on column bustia.sends.id is 'What POST /v1/sends answered.';
comment on column bustia.sends.state is 'queued, accepted, unknown, failed or cancelled.';
comment on column bustia.sends.lead_id is 'The living lead. Null while the recipient has none.';
comment on column bustia.sends.recipient is 'The phone, as digits, or the user id. For a lead, the one that it had at the last call.';
comment on column bustia.sends.phone_number_id is 'The business number, by Meta''s id.';
comment on column bustia.sends.content is 'As it was given. Null for a send that a restore forgot.';
comment on column bustia.sends.wamid is 'The message, once Meta has taken it.';
comment on column bustia.sends.error_code is 'Meta''s code for the reason, if there is one.';
comment on column bustia.sends.reason is 'Why it failed, is unknown, or was put back in the queue.';
comment on column bustia.sends.created_at is 'When it was queued.';
comment on column bustia.sends.expires_at is 'It fails if it is still queued then.';
comment on column bustia.sends.called_at is 'When Meta was last called.';

create table bustia.senders (
    phone_number_id text collate "C" primary key,
    trouble         text,
    needs_operator  boolean not null,
    came_in_status  boolean not null,
    troubled_since  timestamptz not null,
    troubled_at     timestamptz not null,
    paused_until    timestamptz not null,
    probe_seconds   integer not null,
    slowed_to       integer,
    slowed_until    timestamptz
);

comment on table bustia.senders is 'Internal. Business numbers that have had trouble sending.';
comment on column bustia.senders.phone_number_id is 'The business number.';
comment on column bustia.senders.trouble is 'Meta''s reason. While it is set, only one send at a time probes. Null once one got through.';
comment on column bustia.senders.needs_operator is 'Whether waiting will not mend it.';
comment on column bustia.senders.came_in_status is 'If so, only a status shows that it is over.';
comment on column bustia.senders.troubled_since is 'When it began.';
comment on column bustia.senders.troubled_at is 'When it was last seen.';
comment on column bustia.senders.paused_until is 'When the next probe may go.';
comment on column bustia.senders.probe_seconds is 'The time between probes.';
comment on column bustia.senders.slowed_to is 'After Meta throttled it, the most sends a second...';
comment on column bustia.senders.slowed_until is '...until this time.';

create table bustia.send_journal (
    only_row boolean primary key default true check (only_row),
    stream   text not null default '',
    next_seq bigint not null default 1,
    origin   text not null default '',
    read_at  timestamptz not null default now()
);
insert into bustia.send_journal default values;

comment on table bustia.send_journal is 'Internal. How far the journal of calls, in NATS, has been compared with the sends.';
comment on column bustia.send_journal.only_row is 'Keeps it to one row.';
comment on column bustia.send_journal.stream is 'The journal''s creation time.';
comment on column bustia.send_journal.next_seq is 'The first entry that has not been compared.';
comment on column bustia.send_journal.origin is 'The database that compared them. A copy has another.';
comment on column bustia.send_journal.read_at is 'When a processor last looked for sends, to within a few seconds.';
