//! The tables whose rows the journal holds. The migration `journal` has the triggers that note them.

pub struct Table {
    pub name: &'static str,
    pub key: &'static [&'static str],
    /// Which of its rows are in the journal.
    pub only: &'static str,
    /// Columns that each database works out for itself.
    pub local: &'static [&'static str],
    /// Times that a webhook can make earlier, which is no fact. So an older fact must not move them back.
    pub earliest: &'static [&'static str],
    /// Whether a decision can delete its rows. If only an erasure or retention can, a snapshot need not say which are gone.
    pub loses_rows: bool,
}

pub const ERASURES: &str = "erasures";

const fn table(name: &'static str, key: &'static [&'static str]) -> Table {
    Table { name, key, only: "true", local: &[], earliest: &[], loses_rows: false }
}

/// In the order of a snapshot. Erasures come first, since someone who was erased may have come back.
pub const ALL: &[Table] = &[
    table(ERASURES, &["id"]),
    table("deleted_leads", &["id"]),
    table("erased_external_ids", &["lead_id"]),
    Table {
        local: &["namespace", "horizon", "nats_alarm_raised", "last_pass"],
        ..table("installation", &["only_row"])
    },
    table("former_streams", &["stream"]),
    table("business_numbers", &["phone"]),
    Table { local: &["updated_at", "revision"], ..table("leads", &["id"]) },
    Table { loses_rows: true, ..table("identities", &["key", "since"]) },
    Table { loses_rows: true, ..table("links", &["key", "other", "evidence", "account", "at", "other_at"]) },
    Table {
        only: "bustia.is_typed(profile)",
        loses_rows: true,
        ..table("phone_sightings", &["key", "day", "digest"])
    },
    Table { loses_rows: true, ..table("merges", &["id"]) },
    Table { loses_rows: true, ..table("lead_changes", &["id"]) },
    Table { loses_rows: true, ..table("lead_edits", &["lead_id"]) },
    // Statuses come from their webhooks, so that a destination which has not heard of one is told.
    Table {
        only: "content_rank >= 50",
        local: &[
            "activity_id",
            "status",
            "sent_at",
            "delivered_at",
            "read_at",
            "played_at",
            "failed_at",
            "status_seqs",
            "errors",
            "error_code",
            "pricing",
        ],
        earliest: &["received_at"],
        ..table("message_rows", &["wamid"])
    },
    Table { only: "state <> 'pending'", local: &["claim"], ..table("media", &["wamid", "position"]) },
    Table { loses_rows: true, ..table("handovers", &["party", "phone_number_id"]) },
    Table { loses_rows: true, ..table("turn_messages", &["wamid", "destination"]) },
    table("send_rows", &["id"]),
    Table { only: "raw is null", local: &["id"], ..table("dead_letter_rows", &["digest"]) },
    table("retried_letters", &["digest"]),
    Table { loses_rows: true, ..table("tokens", &["name"]) },
    Table { loses_rows: true, ..table("ended_sessions", &["id"]) },
    table("acknowledgements", &["alarm", "cause"]),
    Table {
        local: &["failures", "paused_until", "owner", "owned_until"],
        loses_rows: true,
        ..table("destinations", &["name"])
    },
    Table {
        only: "is_journaled",
        local: &["id", "place"],
        loses_rows: true,
        ..table("outbox", &["destination", "event_id"])
    },
];

pub fn find(name: &str) -> Option<&'static Table> {
    ALL.iter().find(|table| table.name == name)
}
