//! From rows to people, so that no number and no id is in two of them.

use std::collections::{BTreeSet, HashMap};

use bustia_rules::party::Key;
use bustia_rules::phone::Phone;

use super::report::Report;
use super::rows::Row;
use super::stops::Stop;
use crate::leads::crm::CrmFields;

#[derive(Clone)]
pub struct Person {
    pub line: usize,
    pub phone: Phone,
    pub other_phones: Vec<Phone>,
    pub fields: CrmFields,
}

impl Person {
    /// For when their row is not loaded.
    pub fn stop(&self) -> Option<Stop> {
        self.fields.marketing_opt_out.map(|_| Stop {
            phones: self.phones().cloned().collect(),
            external_id: self.fields.external_id.clone(),
        })
    }

    pub fn phones(&self) -> impl Iterator<Item = &Phone> {
        [&self.phone].into_iter().chain(&self.other_phones)
    }
}

/// The first row for a phone or an id wins.
pub fn distinct(rows: Vec<Row>, report: &mut Report) -> (Vec<Person>, Vec<Stop>) {
    let mut stops = Vec::new();
    let mut people: Vec<_> = rows.into_iter().filter_map(|row| person(row, report, &mut stops)).collect();
    // Any of several numbers may be left out of their lead, and must be stopped all the same.
    stops.extend(people.iter().filter(|person| !person.other_phones.is_empty()).filter_map(Person::stop));
    leave_out_shared(&mut people, report);
    let (mut phones, mut ids) = (HashMap::new(), HashMap::new());
    people.retain(|person| {
        let (line, id) = (person.line, &person.fields.external_id);
        if let Some(first) = person.phones().find_map(|phone| phones.get(&Key::phone(phone))) {
            report.duplicate(line, format!("the same phone as line {first}"));
            stops.extend(person.stop());
            return false;
        }
        if let Some(first) = id.as_ref().and_then(|id| ids.get(id)) {
            report.invalid(line, format!("the same id as line {first}, with another phone"));
            stops.extend(person.stop());
            return false;
        }
        phones.extend(person.phones().map(|phone| (Key::phone(phone), line)));
        ids.extend(id.clone().map(|id| (id, line)));
        true
    });
    (people, stops)
}

fn person(
    Row { line, numbers, fields, is_opted_out, id }: Row,
    report: &mut Report,
    stops: &mut Vec<Stop>,
) -> Option<Person> {
    let (mut phones, mut causes) = (Vec::<Phone>::new(), Vec::new());
    for number in numbers {
        match number.read {
            Ok(phone) if phones.iter().any(|earlier| Key::phone(earlier) == Key::phone(&phone)) => {}
            Ok(phone) => phones.push(phone),
            Err(cause) => causes.push(cause),
        }
    }
    let cause = match (fields, phones.split_first()) {
        (Ok(fields), Some((phone, others))) => {
            causes.into_iter().for_each(|cause| report.left_out(line, cause));
            return Some(Person { line, phone: phone.clone(), other_phones: others.to_vec(), fields });
        }
        (Err(cause), _) => Some(cause),
        (Ok(_), None) => causes.into_iter().next(),
    };
    match cause {
        Some(cause) => report.invalid(line, cause),
        None => report.skipped += 1,
    }
    stops.extend(is_opted_out.then_some(Stop { phones, external_id: id }));
    None
}

/// A switchboard or a family's landline must not make two people one. A row with nothing else keeps its first number.
fn leave_out_shared(people: &mut [Person], report: &mut Report) {
    let keys_of = |person: &Person| person.phones().map(Key::phone).collect::<BTreeSet<_>>();
    // Rows with just the same numbers are duplicates, and count once.
    let mut first_lines = HashMap::new();
    for person in people.iter() {
        first_lines.entry(keys_of(person)).or_insert(person.line);
    }
    let mut lines_of = HashMap::<&Key, BTreeSet<usize>>::new();
    for (keys, line) in &first_lines {
        keys.iter().for_each(|key| _ = lines_of.entry(key).or_default().insert(*line));
    }

    for person in people.iter_mut().filter(|person| !person.other_phones.is_empty()) {
        let own_line = first_lines.get(&keys_of(person));
        let sharer =
            |phone: &Phone| lines_of.get(&Key::phone(phone))?.iter().find(|line| Some(*line) != own_line);
        let (own, shared): (Vec<_>, Vec<_>) =
            person.phones().cloned().partition(|phone| sharer(phone).is_none());
        let mut own = own.into_iter();
        person.phone = own.next().unwrap_or(person.phone.clone());
        person.other_phones = own.collect();
        for (phone, line) in shared
            .iter()
            .filter(|phone| **phone != person.phone)
            .filter_map(|phone| Some((phone, sharer(phone)?)))
        {
            report.left_out(
                person.line,
                format!("+{} is also on line {line}, so it joins nobody", phone.digits()),
            );
        }
    }
}
