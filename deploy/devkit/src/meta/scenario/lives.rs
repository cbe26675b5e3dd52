//! The stories that a scenario is made of.

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use serde_json::json;

use super::{Expected, STATUSES, Scenario};
use crate::meta::decision::{Decision, Kind};
use crate::meta::item::Item;
use crate::meta::person::Person;

const DAY: i64 = 86_400;

impl Scenario {
    /// `who + 1` is free for a stranger who inherits their number.
    pub(super) fn life(&mut self, who: usize) {
        let spellings =
            *[["346", "346"], ["551187", "5511987"], ["525512", "5215512"], ["541141", "5491141"]]
                .choose(&mut self.random)
                .unwrap();
        let width = if spellings[0] == "346" { 8 } else { 6 };
        let [phone, respelt] = spellings.map(|prefix| Person::phone(&format!("{prefix}{who:0width$}")));
        let user_id = format!("ES.{who}");
        match self.random.random_range(0..8) {
            0 => self.converse(who, &[phone, respelt]),
            1 => self.converse(who, &[Person::user(&user_id)]),
            2 => self.campaign(who, &phone.with_user_id(&user_id)),
            3 | 4 => {
                // Two leads, until one status shows that they are one person.
                self.converse(who, &[phone.clone(), respelt]);
                self.converse(who, &[Person::user(&user_id)]);
                self.campaign(who, &phone.with_user_id(&user_id));
            }
            6 => {
                // The number is recycled, with no notice.
                self.converse(who, &[phone.with_user_id(&user_id)]);
                self.clock += 40 * DAY;
                self.converse(who + 1, &[phone.with_user_id(&format!("ES.{}", who + 1))]);
            }
            7 => {
                // Two leads, until history shows that they are one person.
                let (both, (key, at)) = (phone.with_user_id(&user_id), self.next());
                self.converse(who, &[phone]);
                self.converse(who, &[Person::user(&user_id)]);
                let old = both.text(&key, at - DAY, "Last year");
                self.expect(who, &old, Some("Last year"), None);
                self.items.push((who, both.history(&[old])));
            }
            _ => {
                let old = if self.random.random() { phone.with_user_id(&user_id) } else { phone.clone() };
                let new = Person::phone(&format!("447{who:09}")).with_user_id(&format!("GB.{who}"));
                self.converse(who, std::slice::from_ref(&old));
                let (key, at) = self.next();
                self.content(
                    who,
                    old.moves_to(&key, at, &new),
                    Some("The number changed"),
                    Some("message.received"),
                );
                self.converse(who, &[new]);
                self.clock += 40 * DAY;
                self.converse(who + 1, &[phone]);
            }
        }
    }

    /// They write from two numbers. The CRM moves the first lead to the second, and a stranger gets the first.
    pub(super) fn corrected(&mut self, who: usize) {
        let [old, new] = ["336", "337"].map(|prefix| Person::phone(&format!("{prefix}{who:08}")));
        let wamids = [self.greet(who, &old), self.greet(who, &new)];
        self.converse(who, std::slice::from_ref(&new));
        let stranger = old.text("stranger", self.clock + DAY, "Who is this?");
        self.expect(who + 1, &stranger, Some("Who is this?"), Some("message.received"));
        self.decisions.push(Decision {
            wamids,
            kind: Kind::Correct(new.phone.unwrap_or_default()),
            then: vec![stranger],
        });
    }

    /// Statuses say that two people are one, before and after the CRM parts them.
    pub(super) fn split(&mut self, who: usize) {
        let (phone, user_id) = (Person::phone(&format!("336{who:08}")), format!("FR.{who}"));
        let (user, both) = (Person::user(&user_id), phone.with_user_id(&user_id));
        let wamids = [self.greet(who, &phone), self.greet(who + 1, &user)];
        self.campaign(who + 1, &both);
        self.converse(who, &[phone]);
        self.converse(who + 1, &[user]);
        let again = both.text("again", self.clock + DAY, "Still me");
        self.expect(who + 1, &again, Some("Still me"), Some("message.received"));
        self.decisions.push(Decision { wamids, kind: Kind::Split(user_id), then: vec![again] });
    }

    /// Returns the wamid.
    fn greet(&mut self, who: usize, face: &Person) -> String {
        let (key, at) = self.next();
        self.content(who, face.text(&key, at, "Hello"), Some("Hello"), Some("message.received"));
        face.wamid(&key)
    }

    fn converse(&mut self, who: usize, faces: &[Person]) {
        for turn in 0..self.random.random_range(1..5) {
            let face = faces.choose(&mut self.random).unwrap().named(&format!("Customer {who}.{turn}"));
            let (key, at) = self.next();
            let mut body = format!("Hola, señal {key} 👋");
            let mut text = face.text(&key, at, &body);
            let (other_key, later) = self.next();
            match self.random.random_range(0..12) {
                0 => self.items.push((who, face.placeholder(&key, at))),
                1 => self.items.push((who, face.history(std::slice::from_ref(&text)))),
                2 => {
                    body = format!("Edited {key}");
                    self.amend(who, face.edit(&other_key, later, text.wamid(), &body), &body);
                }
                3 => {
                    let reaction = json!({"message_id": text.wamid(), "emoji": "👍"});
                    self.amend(who, face.message(&other_key, later, "reaction", reaction), "👍");
                }
                4 => self.content(
                    who,
                    face.echo(&other_key, later, "Thanks"),
                    Some("Thanks"),
                    Some("message.sent"),
                ),
                5 => self.items.push((who, face.preference(later, ["stop", "resume"][turn % 2]))),
                6 => {
                    text = text.with("referral", json!({"source_id": format!("ad-{key}"), "ctwa_clid": key}))
                }
                7 => {
                    self.items.push((who, face.text(&other_key, later, &other_key).without("id")));
                    self.dead_letters += 1;
                }
                _ => self.campaign(who, &face),
            }
            self.content(who, text, Some(&body), Some("message.received"));
        }
    }

    /// A message that another tool sent, of which only some statuses come.
    fn campaign(&mut self, who: usize, face: &Person) {
        let (key, at) = self.next();
        let mut ranks = [0, 0, 1, 1, 2, 2, 3, 4];
        let count = self.random.random_range(1..5);
        let (ranks, _) = ranks.partial_shuffle(&mut self.random, count);
        self.items
            .extend(ranks.iter().map(|rank| (who, face.status(&key, at + *rank as i64, STATUSES[*rank]))));
        let status = ranks.iter().max().map(|rank| STATUSES[*rank]);
        self.messages.insert(
            face.wamid(&key),
            Expected {
                person: who,
                status,
                statuses: ranks.iter().map(|rank| STATUSES[*rank]).collect(),
                ..Expected::default()
            },
        );
    }

    fn amend(&mut self, who: usize, item: Item, body: &str) {
        let wamid = item.wamid().to_owned();
        self.content(who, item, Some(body), None);
        self.messages.entry(wamid).or_default().is_amendment = true;
    }

    fn content(&mut self, who: usize, item: Item, body: Option<&str>, event: Option<&'static str>) {
        self.expect(who, &item, body, event);
        self.items.push((who, item));
    }

    fn expect(&mut self, who: usize, item: &Item, body: Option<&str>, event: Option<&'static str>) {
        let expected = Expected {
            person: who,
            has_content: true,
            body: body.map(Into::into),
            event,
            ..Expected::default()
        };
        self.messages.insert(item.wamid().into(), expected);
        self.leads.insert(who);
    }

    /// A new key, and a time that often ties with the last.
    fn next(&mut self) -> (String, i64) {
        self.clock += self.random.random_range(0..3);
        (format!("{:x}", self.random.random::<u64>()), self.clock)
    }
}
