//! What an error from PostgreSQL says about its cause.

use std::fmt;

use diesel::result::Error;

/// The server refused a statement. Any other error means that it could not be asked.
pub struct Fault {
    /// The SQLSTATE.
    pub code: String,
    /// The server's words. If it blames the data they may quote it, and must not be logged.
    pub message: String,
}

impl Fault {
    pub fn of(error: &anyhow::Error) -> Option<Self> {
        let Error::DatabaseError(_, details) = error.downcast_ref()? else { return None };
        Some(Self { code: details.sqlstate()?.to_string(), message: details.message().to_owned() })
    }

    /// An error as it may be logged.
    pub fn without_data(error: &anyhow::Error) -> String {
        let blaming_data = Self::of(error).filter(Self::blames_data);
        blaming_data
            .map_or_else(|| format!("{error:#}"), |fault| format!("PostgreSQL refused it ({})", fault.code))
    }

    /// A data exception, a constraint, a value past a limit, or a trigger's plain `RAISE`.
    pub fn blames_data(&self) -> bool {
        self.is_among(&["22", "23", "54", "P0001"])
    }

    pub fn is_lock_wait(&self) -> bool {
        self.code == "55P03"
    }

    pub fn is_time_out(&self) -> bool {
        self.code == "57014"
    }

    pub fn is_deadlock(&self) -> bool {
        self.code == "40P01"
    }

    /// Of disk, memory or I/O.
    pub fn is_lack_of_resources(&self) -> bool {
        self.is_among(&["53", "58"])
    }

    /// A lost connection, a read-only spell, a deadlock, a time-out, or a lack of resources.
    pub fn can_come_and_go(&self) -> bool {
        self.is_among(&["08", "25", "40", "57"]) || self.is_lack_of_resources()
    }

    fn is_among(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.code.starts_with(prefix))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgreSQL refused it ({}): {}", self.code, self.message)
    }
}
