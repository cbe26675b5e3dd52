//! What an import did, or would do.

use std::collections::BTreeMap;

use serde::Serialize;

const MOST_LISTED: usize = 100_000;

#[derive(Default, Serialize)]
pub struct Report {
    pub new: usize,
    pub matched: usize,
    pub duplicate: usize,
    pub invalid: usize,
    /// Rows with no phone at all, such as a contact with only an email.
    pub skipped: usize,
    /// Of those matched, how many were given another phone.
    pub corrected: usize,
    /// Of those matched, how many cells differ from what is stored and were left, and how many were stored.
    pub cells_left: usize,
    pub cells_changed: usize,
    pub unused_columns: Vec<String>,
    /// The new and the matched, by the country of their first number.
    pub countries: BTreeMap<String, usize>,
    pub notes: Vec<String>,
    /// One for each duplicate or invalid row, and for each number that was left out of a row that loaded.
    pub problems: Vec<Problem>,
}

#[derive(Serialize)]
pub struct Problem {
    pub line: usize,
    pub kind: &'static str,
    pub cause: String,
}

impl Report {
    pub(super) fn finished(mut self) -> Self {
        self.problems.sort_by_key(|problem| problem.line);
        if self.problems.len() == MOST_LISTED {
            self.notes.push("only the first 100,000 problems are listed, and all are counted".into());
        }
        self
    }

    fn list(&mut self, problem: Problem) {
        if self.problems.len() < MOST_LISTED {
            self.problems.push(problem);
        }
    }

    pub(super) fn duplicate(&mut self, line: usize, cause: String) {
        self.duplicate += 1;
        self.list(Problem { line, kind: "duplicate", cause });
    }

    pub(super) fn invalid(&mut self, line: usize, cause: String) {
        self.invalid += 1;
        self.list(Problem { line, kind: "invalid", cause });
    }

    pub(super) fn left_out(&mut self, line: usize, cause: String) {
        self.list(Problem { line, kind: "number left out", cause });
    }
}
