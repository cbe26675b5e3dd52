//! From rows to people, so that no number and no id is in two of them. It remembers only hashes and line numbers.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use bustia_rules::party::Key;
use bustia_rules::phone::Phone;

use super::report::Report;
use super::rows::Row;
use crate::leads::crm::CrmFields;

const MOST_NUMBERS: usize = 2_000_000;

#[derive(Clone)]
pub struct Person {
    pub line: usize,
    pub phone: Phone,
    pub other_phones: Vec<Phone>,
    pub fields: CrmFields,
}

impl Person {
    pub fn phones(&self) -> impl Iterator<Item = &Phone> {
        [&self.phone].into_iter().chain(&self.other_phones)
    }
}

/// Which rows have each number. A first pass fills it.
#[derive(Default)]
pub struct Numbers(Vec<Use>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Use {
    number: u64,
    /// Of all the row's numbers. Rows with just the same ones are duplicates, and share nothing.
    company: u32,
    line: u32,
}

pub struct People {
    /// Sorted.
    uses: Vec<Use>,
    /// The line that took each.
    phones: BTreeMap<u64, u32>,
    ids: BTreeMap<u64, u32>,
}

impl Numbers {
    pub fn note(&mut self, row: &Row) -> anyhow::Result<()> {
        let phones = if row.fields.is_ok() { row.phones() } else { Vec::new() };
        let (company, line) = (company_of(&phones), row.line as u32);
        self.0.extend(phones.iter().map(|phone| Use { number: hash(Key::phone(phone)), company, line }));
        anyhow::ensure!(self.0.len() <= MOST_NUMBERS, "the file has over 2,000,000 numbers; split it");
        Ok(())
    }

    pub fn into_people(mut self) -> People {
        self.0.sort_unstable();
        self.0.dedup_by_key(|one| (one.number, one.company));
        People { uses: self.0, phones: BTreeMap::new(), ids: BTreeMap::new() }
    }
}

impl People {
    /// Rows come in order, and the first for a phone or an id wins. One that makes nobody is reported.
    pub fn admit(&mut self, row: Row, report: &mut Report) -> Option<Person> {
        let (line, phones) = (row.line, row.phones());
        let mut causes = row.numbers.into_iter().filter_map(|number| number.read.err());
        let fields = row.fields.map_err(|cause| report.invalid(line, cause)).ok()?;
        let mut own = self.without_shared(line, &phones, report).into_iter();
        let Some(phone) = own.next() else {
            match causes.next() {
                Some(cause) => report.invalid(line, cause),
                None => report.skipped += 1,
            }
            return None;
        };
        causes.for_each(|cause| report.left_out(line, cause));

        let person = Person { line, phone, other_phones: own.collect(), fields };
        let numbers: Vec<_> = person.phones().map(|phone| hash(Key::phone(phone))).collect();
        let id = person.fields.external_id.as_ref().map(hash);
        if let Some(first) = numbers.iter().find_map(|number| self.phones.get(number)) {
            report.duplicate(line, format!("the same phone as line {first}"));
            return None;
        }
        if let Some(first) = id.and_then(|id| self.ids.get(&id)) {
            report.invalid(line, format!("the same id as line {first}, with another phone"));
            return None;
        }
        self.phones.extend(numbers.into_iter().map(|number| (number, line as u32)));
        self.ids.extend(id.map(|id| (id, line as u32)));
        Some(person)
    }

    /// A switchboard or a family's landline must not make two people one. A row with nothing else keeps its first number.
    fn without_shared(&self, line: usize, phones: &[Phone], report: &mut Report) -> Vec<Phone> {
        let company = company_of(phones);
        let sharer = |phone: &Phone| {
            let number = hash(Key::phone(phone));
            let from_it = self.uses.iter().skip(self.uses.partition_point(|one| one.number < number));
            from_it
                .take_while(|one| one.number == number)
                .find(|one| one.company != company)
                .map(|one| one.line)
        };
        let mut own: Vec<_> = phones.iter().filter(|phone| sharer(phone).is_none()).cloned().collect();
        if own.is_empty() {
            own.extend(phones.first().cloned());
        }
        for (phone, other) in phones
            .iter()
            .filter(|phone| !own.contains(phone))
            .filter_map(|phone| Some((phone, sharer(phone)?)))
        {
            report.left_out(line, format!("+{} is also on line {other}, so it joins nobody", phone.digits()));
        }
        own
    }
}

fn company_of(phones: &[Phone]) -> u32 {
    hash(phones.iter().map(Key::phone).collect::<BTreeSet<_>>()) as u32
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
