//! The tables and views, for diesel. The test `schema` writes this from the migrations: do not edit it.

diesel::table! {
    bustia.acknowledgements (alarm, cause) {
        alarm -> Text,
        cause -> Text,
    }
}

diesel::table! {
    bustia.activities (id) {
        id -> Nullable<Int8>,
        lead_id -> Nullable<Int8>,
        wamid -> Nullable<Text>,
        kind -> Nullable<Text>,
        occurred_at -> Nullable<Timestamptz>,
    }
}

diesel::table! {
    bustia.archive (only_row) {
        only_row -> Bool,
        stream -> Text,
        next_seq -> Int8,
        first_segment -> Int8,
        last_segment -> Int8,
        webhooks -> Int8,
        bytes -> Int8,
        first_at -> Nullable<Timestamptz>,
        copied_at -> Timestamptz,
        inspected_at -> Nullable<Timestamptz>,
        damage -> Array<Text>,
        last_error -> Nullable<Text>,
    }
}

diesel::table! {
    bustia.business_numbers (phone) {
        phone -> Text,
    }
}

diesel::table! {
    bustia.conversations (lead_id, phone_number_id) {
        lead_id -> Int8,
        phone_number_id -> Text,
        last_message_at -> Nullable<Timestamptz>,
        last_wamid -> Nullable<Text>,
        last_inbound_at -> Nullable<Timestamptz>,
        window_closes_at -> Nullable<Timestamptz>,
    }
}

diesel::table! {
    bustia.dead_letter_rows (id) {
        id -> Int8,
        digest -> Bytea,
        stream_seq -> Nullable<Int8>,
        reason -> Text,
        raw -> Nullable<Bytea>,
        mentions -> Array<Text>,
        occurred_at -> Timestamptz,
        parked_at -> Timestamptz,
    }
}

diesel::table! {
    bustia.dead_letters (id) {
        id -> Nullable<Int8>,
        stream_seq -> Nullable<Int8>,
        reason -> Nullable<Text>,
        raw -> Nullable<Bytea>,
        parked_at -> Nullable<Timestamptz>,
    }
}

diesel::table! {
    bustia.deleted_leads (id) {
        id -> Int8,
        deleted_at -> Timestamptz,
    }
}

diesel::table! {
    bustia.destinations (name) {
        name -> Text,
        url -> Text,
        secret -> Text,
        types -> Array<Text>,
        max_in_flight -> Int4,
        previous_secret -> Nullable<Text>,
        previous_secret_until -> Nullable<Timestamptz>,
        last_sequence -> Int8,
        failures -> Int4,
        paused_until -> Nullable<Timestamptz>,
        is_gone -> Bool,
        saved_at -> Timestamptz,
        heard_stream -> Text,
        heard -> Int8multirange,
        owner -> Nullable<Int8>,
        owned_until -> Nullable<Timestamptz>,
        quiet_for_ms -> Int4,
    }
}

diesel::table! {
    bustia.ended_sessions (id) {
        id -> Text,
        expires_at -> Timestamptz,
    }
}

diesel::table! {
    bustia.erased_external_ids (lead_id) {
        lead_id -> Int8,
        external_id -> Text,
    }
}

diesel::table! {
    bustia.erased_marks (hash, since, until) {
        hash -> Bytea,
        since -> Timestamptz,
        until -> Timestamptz,
    }
}

diesel::table! {
    bustia.erasure_keys (proof) {
        proof -> Text,
        salt -> Text,
    }
}

diesel::table! {
    bustia.erasures (id) {
        id -> Text,
        record -> Jsonb,
    }
}

diesel::table! {
    bustia.facts (id) {
        id -> Int8,
        made_at -> Timestamptz,
        relation -> Text,
        is_deletion -> Bool,
        rows -> Text,
    }
}

diesel::table! {
    bustia.former_streams (stream) {
        stream -> Text,
        next_seq -> Int8,
        last_at -> Timestamptz,
    }
}

diesel::table! {
    bustia.group_status_rows (wamid, member, status) {
        wamid -> Text,
        member -> Text,
        status -> Text,
        occurred_at -> Timestamptz,
        payload -> Text,
    }
}

diesel::table! {
    bustia.group_statuses (wamid) {
        wamid -> Nullable<Text>,
        member -> Nullable<Text>,
        lead_id -> Nullable<Int8>,
        status -> Nullable<Text>,
        occurred_at -> Nullable<Timestamptz>,
        payload -> Nullable<Jsonb>,
    }
}

diesel::table! {
    bustia.handovers (party, phone_number_id) {
        party -> Text,
        phone_number_id -> Text,
        handled_by -> Text,
        set_at -> Timestamptz,
        lapses_at -> Nullable<Timestamptz>,
    }
}

diesel::table! {
    bustia.identities (key, since) {
        key -> Text,
        since -> Timestamptz,
        until -> Timestamptz,
        person -> Int8,
        is_lead -> Bool,
        profile -> Json,
    }
}

diesel::table! {
    bustia.incidents (id) {
        id -> Int8,
        kind -> Text,
        webhooks -> Nullable<Int8>,
        since -> Nullable<Timestamptz>,
        until -> Nullable<Timestamptz>,
        noticed_at -> Timestamptz,
        acknowledged_at -> Nullable<Timestamptz>,
    }
}

diesel::table! {
    bustia.inherited_files (path) {
        path -> Text,
    }
}

diesel::table! {
    bustia.installation (only_row) {
        only_row -> Bool,
        namespace -> Nullable<Text>,
        horizon -> Nullable<Timestamptz>,
        nats_alarm_raised -> Bool,
        last_pass -> Nullable<Text>,
        swept_to -> Nullable<Timestamptz>,
    }
}

diesel::table! {
    bustia.journal (only_row) {
        only_row -> Bool,
        entry_at -> Nullable<Timestamptz>,
        entry_seq -> Int8,
        has_journal_in -> Nullable<Text>,
        has_webhooks_in -> Nullable<Text>,
        home -> Nullable<Json>,
        copied_at -> Nullable<Timestamptz>,
        refilled_at -> Nullable<Timestamptz>,
        needs_snapshot -> Bool,
        snapshot_at -> Nullable<Timestamptz>,
        snapshot_bytes -> Int8,
        later_bytes -> Int8,
        released_send_seq -> Nullable<Int8>,
    }
}

diesel::table! {
    bustia.lead_changes (id) {
        id -> Int8,
        lead_id -> Int8,
        fields -> Array<Text>,
    }
}

diesel::table! {
    bustia.lead_edits (lead_id) {
        lead_id -> Int8,
    }
}

diesel::table! {
    bustia.leads (id) {
        id -> Int8,
        phone -> Nullable<Text>,
        name -> Nullable<Text>,
        username -> Nullable<Text>,
        address_book_name -> Nullable<Text>,
        status -> Text,
        source -> Text,
        external_id -> Nullable<Text>,
        merged_into -> Nullable<Int8>,
        ad_id -> Nullable<Text>,
        ctwa_clid -> Nullable<Text>,
        marketing_opt_out -> Bool,
        last_inbound_at -> Nullable<Timestamptz>,
        created_at -> Timestamptz,
        updated_at -> Timestamptz,
        erased_at -> Nullable<Timestamptz>,
        pinned -> Array<Text>,
        revision -> Int8,
        opt_out_set_at -> Nullable<Timestamptz>,
        consented_at -> Nullable<Timestamptz>,
        last_ad_id -> Nullable<Text>,
        last_ctwa_clid -> Nullable<Text>,
        last_ad_at -> Nullable<Timestamptz>,
    }
}

diesel::table! {
    bustia.links (key, other, evidence, account, at, other_at) {
        at -> Timestamptz,
        other_at -> Timestamptz,
        last_at -> Timestamptz,
        key -> Text,
        other -> Text,
        evidence -> Text,
        account -> Text,
    }
}

diesel::table! {
    bustia.media (wamid, position) {
        wamid -> Text,
        media_id -> Text,
        mime_type -> Nullable<Text>,
        filename -> Nullable<Text>,
        sha256 -> Nullable<Text>,
        path -> Text,
        state -> Text,
        size -> Nullable<Int8>,
        occurred_at -> Timestamptz,
        attempts -> Int4,
        next_attempt_at -> Timestamptz,
        last_error -> Nullable<Text>,
        token_refused -> Bool,
        claim -> Nullable<Int8>,
        position -> Int2,
        offered_at -> Nullable<Timestamptz>,
    }
}

diesel::table! {
    bustia.media_trash (path) {
        path -> Text,
        was_copied -> Bool,
    }
}

diesel::table! {
    bustia.merges (id) {
        id -> Int8,
        survivor -> Int8,
        absorbed -> Int8,
        merged_at -> Timestamptz,
        undone_at -> Nullable<Timestamptz>,
        its_identities -> Json,
        survivors_identities -> Json,
        inherited -> Array<Text>,
        survivors_opt_out -> Bool,
        survivors_opt_out_at -> Nullable<Timestamptz>,
    }
}

diesel::table! {
    bustia.message_counts (minute) {
        minute -> Timestamptz,
        direction -> Text,
        status -> Nullable<Text>,
        failed_minute -> Nullable<Timestamptz>,
        error_code -> Nullable<Int4>,
        error_title -> Nullable<Text>,
        count -> Int8,
    }
}

diesel::table! {
    bustia.message_rows (wamid) {
        occurred_at -> Timestamptz,
        stream_seq -> Nullable<Int8>,
        alias -> Nullable<Int8>,
        activity_id -> Nullable<Int8>,
        content_digest -> Int8,
        reply_alias -> Nullable<Int8>,
        sent_at -> Nullable<Timestamptz>,
        delivered_at -> Nullable<Timestamptz>,
        read_at -> Nullable<Timestamptz>,
        played_at -> Nullable<Timestamptz>,
        failed_at -> Nullable<Timestamptz>,
        error_code -> Nullable<Int4>,
        content_rank -> Int2,
        last_effect -> Int2,
        is_live -> Bool,
        wamid -> Text,
        party -> Nullable<Text>,
        phone_number_id -> Nullable<Text>,
        group_id -> Nullable<Text>,
        direction -> Text,
        status -> Nullable<Text>,
        r#type -> Nullable<Text>,
        reply_to -> Nullable<Text>,
        pricing -> Nullable<Text>,
        errors -> Nullable<Text>,
        callback_data -> Nullable<Text>,
        body -> Nullable<Text>,
        payload -> Nullable<Jsonb>,
        received_at -> Nullable<Timestamptz>,
        status_seqs -> Nullable<Array<Int8>>,
        standby -> Bool,
    }
}

diesel::table! {
    bustia.messages (wamid) {
        wamid -> Nullable<Text>,
        lead_id -> Nullable<Int8>,
        phone_number_id -> Nullable<Text>,
        group_id -> Nullable<Text>,
        direction -> Nullable<Text>,
        r#type -> Nullable<Text>,
        body -> Nullable<Text>,
        reply_to -> Nullable<Text>,
        occurred_at -> Nullable<Timestamptz>,
        status -> Nullable<Text>,
        sent_at -> Nullable<Timestamptz>,
        delivered_at -> Nullable<Timestamptz>,
        read_at -> Nullable<Timestamptz>,
        played_at -> Nullable<Timestamptz>,
        failed_at -> Nullable<Timestamptz>,
        error_code -> Nullable<Int4>,
        errors -> Nullable<Jsonb>,
        pricing -> Nullable<Jsonb>,
        callback_data -> Nullable<Text>,
        edited_at -> Nullable<Timestamptz>,
        revoked_at -> Nullable<Timestamptz>,
        reactions -> Nullable<Array<Text>>,
        payload -> Nullable<Jsonb>,
        received_at -> Nullable<Timestamptz>,
        standby -> Nullable<Bool>,
        redacted_at -> Nullable<Timestamptz>,
        author -> Nullable<Text>,
    }
}

diesel::table! {
    bustia.meta_check (only_row) {
        only_row -> Bool,
        due_at -> Timestamptz,
        checked_at -> Nullable<Timestamptz>,
        findings -> Json,
        accounts_due_at -> Timestamptz,
        of_accounts -> Json,
    }
}

diesel::table! {
    bustia.notices (id) {
        id -> Int8,
        digest -> Bytea,
        field -> Text,
        kind -> Nullable<Text>,
        about_account -> Bool,
        account_id -> Nullable<Text>,
        phone_number_id -> Nullable<Text>,
        occurred_at -> Timestamptz,
        last_seen_at -> Timestamptz,
        mentions -> Array<Text>,
        payload -> Jsonb,
    }
}

diesel::table! {
    bustia.outbox (id) {
        id -> Int8,
        event_id -> Text,
        destination -> Text,
        r#type -> Text,
        in_bulk -> Bool,
        lead_id -> Nullable<Int8>,
        wamid -> Nullable<Text>,
        party -> Nullable<Text>,
        payload -> Text,
        created_at -> Timestamptz,
        attempts -> Int4,
        next_attempt_at -> Nullable<Timestamptz>,
        last_error -> Nullable<Text>,
        order_key -> Text,
        received_at -> Timestamptz,
        stream_seq -> Nullable<Int8>,
        sequence -> Nullable<Int8>,
        mentions -> Nullable<Array<Text>>,
        body -> Nullable<Bytea>,
        signature -> Nullable<Text>,
        is_journaled -> Bool,
        place -> Int8,
    }
}

diesel::table! {
    bustia.person_locks (id) {
        id -> Int8,
    }
}

diesel::table! {
    bustia.phone_sightings (key, day, digest) {
        key -> Text,
        at -> Timestamptz,
        digest -> Int8,
        profile -> Json,
        day -> Timestamptz,
        last_at -> Timestamptz,
    }
}

diesel::table! {
    bustia.retried_letters (digest) {
        digest -> Bytea,
    }
}

diesel::table! {
    bustia.send_rows (id) {
        id -> Text,
        state -> Text,
        request_digest -> Nullable<Bytea>,
        lead_id -> Nullable<Int8>,
        recipient -> Nullable<Text>,
        party -> Nullable<Text>,
        order_key -> Nullable<Text>,
        phone_number_id -> Nullable<Text>,
        content -> Nullable<Jsonb>,
        is_bulk -> Bool,
        created_at -> Timestamptz,
        expires_at -> Nullable<Timestamptz>,
        due_at -> Timestamptz,
        claim -> Nullable<Int8>,
        calls -> Int4,
        called_at -> Nullable<Timestamptz>,
        pair_free_at -> Nullable<Timestamptz>,
        holds_until -> Nullable<Timestamptz>,
        wamid -> Nullable<Text>,
        wa_id -> Nullable<Text>,
        has_status -> Bool,
        error_code -> Nullable<Int4>,
        reason -> Nullable<Text>,
        needs_follow_up -> Bool,
        told_state -> Nullable<Text>,
        is_paid -> Bool,
        refused_wamids -> Array<Text>,
        author -> Nullable<Text>,
        shown_content -> Nullable<Jsonb>,
    }
}

diesel::table! {
    bustia.senders (phone_number_id, only_paid) {
        phone_number_id -> Text,
        trouble -> Nullable<Text>,
        needs_operator -> Bool,
        came_in_status -> Bool,
        troubled_since -> Timestamptz,
        troubled_at -> Timestamptz,
        paused_until -> Timestamptz,
        probe_seconds -> Int4,
        slowed_to -> Nullable<Int4>,
        slowed_until -> Nullable<Timestamptz>,
        only_paid -> Bool,
    }
}

diesel::table! {
    bustia.sending (only_row) {
        only_row -> Bool,
        looked_at -> Timestamptz,
    }
}

diesel::table! {
    bustia.sends (id) {
        id -> Nullable<Text>,
        state -> Nullable<Text>,
        lead_id -> Nullable<Int8>,
        recipient -> Nullable<Text>,
        phone_number_id -> Nullable<Text>,
        content -> Nullable<Jsonb>,
        wamid -> Nullable<Text>,
        error_code -> Nullable<Int4>,
        reason -> Nullable<Text>,
        created_at -> Nullable<Timestamptz>,
        expires_at -> Nullable<Timestamptz>,
        called_at -> Nullable<Timestamptz>,
        author -> Nullable<Text>,
    }
}

diesel::table! {
    bustia.stream_progress (stream) {
        stream -> Text,
        applied -> Int8multirange,
        landmark_seq -> Nullable<Int8>,
        landmark_at -> Nullable<Timestamptz>,
    }
}

diesel::table! {
    bustia.tokens (name) {
        name -> Text,
        hash -> Bytea,
        scopes -> Array<Text>,
        created_at -> Timestamptz,
    }
}

diesel::table! {
    bustia.traffic (minute) {
        minute -> Timestamptz,
        messages -> Int8,
        statuses -> Int8,
        leads -> Int8,
    }
}

diesel::table! {
    bustia.turn_messages (wamid, destination) {
        destination -> Text,
        wamid -> Text,
        noted_at -> Timestamptz,
    }
}

diesel::allow_tables_to_appear_in_same_query!(
    acknowledgements,
    activities,
    archive,
    business_numbers,
    conversations,
    dead_letter_rows,
    dead_letters,
    deleted_leads,
    destinations,
    ended_sessions,
    erased_external_ids,
    erased_marks,
    erasure_keys,
    erasures,
    facts,
    former_streams,
    group_status_rows,
    group_statuses,
    handovers,
    identities,
    incidents,
    inherited_files,
    installation,
    journal,
    lead_changes,
    lead_edits,
    leads,
    links,
    media,
    media_trash,
    merges,
    message_counts,
    message_rows,
    messages,
    meta_check,
    notices,
    outbox,
    person_locks,
    phone_sightings,
    retried_letters,
    send_rows,
    senders,
    sending,
    sends,
    stream_progress,
    tokens,
    traffic,
    turn_messages,
);
