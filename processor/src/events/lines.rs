//! The events that wait for one destination, in a line for each person. Only the first of a line can go, and only while
//! no other of that line is being posted. It does no I/O.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::gaps::PATIENCE;

pub type Id = i64;
pub type Name = Arc<str>;

#[derive(Clone)]
pub struct Waiting {
    pub id: Id,
    /// Whose line it is in.
    pub line: Name,
    pub is_status: bool,
    pub is_turn: bool,
    pub received_at: DateTime<Utc>,
    pub stream_seq: Option<i64>,
    pub created_at: DateTime<Utc>,
    pub due_at: DateTime<Utc>,
    pub attempts: i32,
    /// Set from its first attempt on.
    pub sequence: Option<i64>,
}

/// An event's place in its line. One that has been tried stays ahead of all that have not.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    sequence: i64,
    received_at: DateTime<Utc>,
    stream_seq: i64,
    id: Id,
}

/// Statuses come second, so that a campaign delays no message. They go first if a message waits behind them.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Urgent,
    Statuses,
}

#[derive(Default)]
struct Line {
    turns: BTreeSet<Turn>,
    urgent: usize,
    being_posted: usize,
    /// The event under which the line is filed, in one or two of the sets of first events.
    filed: Option<Filed>,
}

#[derive(Clone, Copy)]
struct Filed {
    id: Id,
    until: DateTime<Utc>,
    stream_seq: i64,
}

#[derive(Default)]
pub struct Lines {
    events: HashMap<Id, Waiting>,
    lines: HashMap<Name, Line>,
    being_posted: BTreeSet<Id>,
    /// These four hold the first event of each line that is not being posted to.
    urgent: BTreeSet<Id>,
    statuses: BTreeSet<Id>,
    resting: BTreeSet<(DateTime<Utc>, Id)>,
    behind_gap: BTreeSet<(i64, Id)>,
    now: DateTime<Utc>,
    /// The first webhook that is not yet committed, and may hold an earlier event of anyone.
    first_awaited: i64,
}

impl Waiting {
    fn turn(&self) -> Turn {
        let (sequence, stream_seq) = (self.sequence.unwrap_or(i64::MAX), self.stream_seq.unwrap_or(i64::MAX));
        Turn { sequence, received_at: self.received_at, stream_seq, id: self.id }
    }
}

impl Lines {
    pub fn len(&self) -> usize {
        self.events.len()
    }

    pub fn get(&self, id: Id) -> Option<&Waiting> {
        self.events.get(&id)
    }

    /// Adds an event, or replaces what is known of it. One that is being posted keeps its place at the front.
    pub fn put(&mut self, mut event: Waiting) {
        let is_being_posted = self.being_posted.contains(&event.id);
        if let Some(known) = self.remove(event.id) {
            event.sequence = event.sequence.or(known.sequence);
        }
        let (name, line) = (event.line.clone(), self.lines.entry(event.line.clone()).or_default());
        line.turns.insert(event.turn());
        line.urgent += usize::from(!event.is_status);
        if is_being_posted {
            line.being_posted += 1;
            self.being_posted.insert(event.id);
        }
        self.events.insert(event.id, event);
        self.file(&name);
    }

    pub fn remove(&mut self, id: Id) -> Option<Waiting> {
        let event = self.events.remove(&id)?;
        let line = self.lines.get_mut(&event.line)?;
        line.turns.remove(&event.turn());
        line.urgent -= usize::from(!event.is_status);
        line.being_posted -= usize::from(self.being_posted.remove(&id));
        self.file(&event.line);
        Some(event)
    }

    /// Its line waits until it is removed.
    pub fn begin(&mut self, id: Id, sequence: i64) -> Option<&Waiting> {
        let event = self.events.get(&id)?.clone();
        self.being_posted.insert(id);
        // `put` takes it out of its line first, which counts one fewer.
        self.lines.get_mut(&event.line)?.being_posted += 1;
        self.put(Waiting { sequence: event.sequence.or(Some(sequence)), ..event });
        self.events.get(&id)
    }

    /// Lets go the events whose time has come, and those that no earlier webhook holds up any more.
    pub fn advance(&mut self, now: DateTime<Utc>, first_awaited: i64) {
        (self.now, self.first_awaited) = (now, first_awaited);
        let rested = self.resting.range(..=(now, Id::MAX)).map(|(_, id)| id);
        let free = self.behind_gap.range(..=(first_awaited, Id::MAX)).map(|(_, id)| id);
        let names: Vec<_> =
            rested.chain(free).filter_map(|id| Some(self.events.get(id)?.line.clone())).collect();
        names.iter().for_each(|name| self.file(name));
    }

    /// Those that may go now, oldest first.
    pub fn ready(&self, lane: Lane) -> impl DoubleEndedIterator<Item = Id> {
        (if lane == Lane::Urgent { &self.urgent } else { &self.statuses }).iter().copied()
    }

    /// The one that comes due next, and when.
    pub fn next_due(&self) -> Option<(DateTime<Utc>, Id)> {
        self.resting.first().copied()
    }

    pub fn waits_for_gap(&self) -> bool {
        !self.behind_gap.is_empty()
    }

    /// A turn is read only when it is next, since the bot may hand the conversation over as it answers the one before.
    pub fn may_read(&self, id: Id) -> bool {
        let is_next = |line: &Line| line.filed.is_some_and(|first| first.id == id);
        self.events
            .get(&id)
            .is_some_and(|event| !event.is_turn || self.lines.get(&event.line).is_some_and(is_next))
    }

    /// Up to `count` that will go soon. With few people waiting, it takes more from each.
    pub fn upcoming(&self, count: usize) -> Vec<Id> {
        let firsts = self.being_posted.iter().chain(&self.urgent).chain(&self.statuses).take(count);
        let lines: Vec<_> = firsts.filter_map(|id| self.lines.get(&self.events.get(id)?.line)).collect();
        let from_each = (count / lines.len().max(1)).max(2);
        let turns = lines.into_iter().flat_map(|line| line.turns.iter().take(from_each));
        turns
            .map(|turn| turn.id)
            .filter(|id| !self.being_posted.contains(id) && self.may_read(*id))
            .take(count)
            .collect()
    }

    /// Of those that wait for a retry with others behind them, a different few each time.
    pub fn some_in_the_way(&self, count: usize) -> Vec<Id> {
        let line_of = |id: &Id| self.lines.get(&self.events.get(id)?.line);
        let resting = self.resting.iter().map(|(_, id)| *id);
        let mut all: Vec<_> =
            resting.filter(|id| line_of(id).is_some_and(|line| line.turns.len() > 1)).collect();
        let start = rand::random_range(0..=all.len());
        all.rotate_left(start);
        all.truncate(count);
        all
    }

    /// Files a line under its first event, as that now stands.
    fn file(&mut self, name: &Name) {
        let Some(line) = self.lines.get_mut(name) else { return };
        if let Some(Filed { id, until, stream_seq }) = line.filed.take() {
            self.urgent.remove(&id);
            self.statuses.remove(&id);
            self.resting.remove(&(until, id));
            self.behind_gap.remove(&(stream_seq, id));
        }
        let Some(first) = line.turns.first().and_then(|turn| self.events.get(&turn.id)) else {
            self.lines.remove(name);
            return;
        };
        if line.being_posted > 0 {
            return;
        }

        let (id, stream_seq, patient_until) =
            (first.id, first.stream_seq.unwrap_or(0), first.created_at + PATIENCE);
        let is_behind_gap = stream_seq > self.first_awaited && patient_until > self.now;
        let until = if is_behind_gap { first.due_at.max(patient_until) } else { first.due_at };
        if is_behind_gap {
            self.behind_gap.insert((stream_seq, id));
        }
        match line.urgent {
            _ if until > self.now => self.resting.insert((until, id)),
            0 => self.statuses.insert(id),
            _ => self.urgent.insert(id),
        };
        line.filed = Some(Filed { id, until, stream_seq });
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    const START: DateTime<Utc> = DateTime::UNIX_EPOCH;

    fn event(id: Id, line: &str, stream_seq: i64) -> Waiting {
        Waiting {
            id,
            line: line.into(),
            is_status: false,
            is_turn: false,
            received_at: START + TimeDelta::microseconds(stream_seq),
            stream_seq: Some(stream_seq),
            created_at: START,
            due_at: START,
            attempts: 0,
            sequence: None,
        }
    }

    fn lines(events: impl IntoIterator<Item = Waiting>) -> Lines {
        let mut lines = Lines::default();
        events.into_iter().for_each(|event| lines.put(event));
        lines.advance(START, 100);
        lines
    }

    fn urgent(lines: &Lines) -> Vec<Id> {
        lines.ready(Lane::Urgent).collect()
    }

    #[test]
    fn a_line_goes_one_at_a_time_in_the_order_of_its_webhooks() {
        let mut lines = lines([event(1, "a", 2), event(2, "a", 1), event(3, "b", 3)]);
        assert_eq!(urgent(&lines), [2, 3]);
        lines.begin(2, 10);
        lines.put(event(4, "a", 0));
        assert_eq!(urgent(&lines), [3]);
        lines.remove(2);
        assert_eq!(urgent(&lines), [3, 4]);
    }

    #[test]
    fn an_event_behind_a_gap_waits_until_that_closes_or_for_two_seconds() {
        let mut lines = lines([event(1, "a", 101), event(2, "b", 200)]);
        assert_eq!(urgent(&lines), [0; 0]);
        lines.advance(START, 150);
        assert_eq!(urgent(&lines), [1]);
        lines.advance(START + PATIENCE, 150);
        assert_eq!(urgent(&lines), [1, 2]);
    }

    #[test]
    fn a_message_takes_its_persons_statuses_along() {
        let mut lines = lines([1, 2].map(|id| Waiting { is_status: true, ..event(id, &id.to_string(), id) }));
        lines.put(event(3, "2", 3));
        assert_eq!((urgent(&lines), Vec::from_iter(lines.ready(Lane::Statuses))), (vec![2], vec![1]));
    }

    #[test]
    fn a_line_waits_for_an_event_that_joined_it_in_mid_post() {
        let mut lines = lines([event(1, "merged", 1), event(2, "survivor", 2)]);
        lines.begin(1, 10);
        lines.put(event(1, "survivor", 1));
        assert_eq!(urgent(&lines), [0; 0]);
        lines.remove(1);
        assert_eq!((urgent(&lines), lines.len()), (vec![2], 1));
    }
}
