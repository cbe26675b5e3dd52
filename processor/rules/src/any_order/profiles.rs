use proptest::option::of;
use proptest::prelude::*;
use proptest::sample::select;

use super::{redelivered, seeded, word};
use crate::profile::{Ad, Dated, Profile, Source, Trust};
use crate::time::Time;

fn time() -> impl Strategy<Value = Time> {
    (1..4i64).prop_map(Time)
}

fn dated<T: std::fmt::Debug>(value: impl Strategy<Value = T>) -> impl Strategy<Value = Option<Dated<T>>> {
    let trust = select(&[Trust::Aside, Trust::History, Trust::Live][..]);
    of((trust, time(), value).prop_map(|(trust, at, value)| Dated(trust, at, value)))
}

prop_compose! {
    fn profile()(
        (first_contact, last_inbound) in (of(time()), of(time())),
        source in of(select(&[Source::WhatsappHistory, Source::Api, Source::Whatsapp][..])),
        (name, username, address_book_name) in (dated(word()), dated(word()), dated(of(word()))),
        opt_out in dated(any::<bool>()),
        ad in of((time(), of(word()), of(word()))),
    ) -> Profile {
        let ad = ad.map(|(at, id, click)| Ad { at, lacks_click: click.is_none(), id, click });
        Profile { first_contact, last_inbound, source, name, username, address_book_name, opt_out, ad, ..Profile::default() }
    }
}

fn merged(profiles: &[Profile]) -> Profile {
    let mut merged = Profile::default();
    profiles.iter().for_each(|profile| merged.merge(profile));
    merged
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_learnt_merges_to_one_profile((sent, heard) in redelivered(prop::collection::vec(profile(), 1..6))) {
        prop_assert_eq!(merged(&sent), merged(&heard));
    }

    #[test]
    fn a_profile_reads_back_as_it_was_stored(profile in profile()) {
        prop_assert_eq!(serde_json::from_str::<Profile>(&serde_json::to_string(&profile)?)?, profile);
    }
}
