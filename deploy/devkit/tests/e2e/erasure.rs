use base64::prelude::*;

use crate::system::*;
use bustia_devkit::graph::{File, Graph};

const PHONE: &str = "34655443322";
const OLD_PHONE: &str = "34611998877";
const USER_ID: &str = "ES.5150515051505150";
/// In their name, their messages and their file.
const WORD: &str = "zanzibar";

/// A person who is in every table, under three identities and two leads, among other people.
struct Scene {
    system: System,
    theirs: Vec<Item>,
    _graph: Graph,
}

impl Scene {
    async fn start(settings: &[(&str, &str)]) -> anyhow::Result<Self> {
        let mut stack = Stack::start().await?;
        let graph = Graph::serve(&mut stack)?;
        settings.iter().for_each(|(variable, value)| stack.set(variable, value));
        let system = System::on(stack).await?;

        let (old, hidden) = (Person::phone(OLD_PHONE).named(WORD), Person::user(USER_ID));
        let person = Person::phone(PHONE).with_user_id(USER_ID).named(WORD);
        let in_group = customer(1)
            .status("group", T, "read")
            .with("recipient_type", "group")
            .with("recipient_id", "group-1");
        let theirs = vec![
            old.text("a", T, WORD),
            hidden.text("b", T + 1, WORD),
            old.moves_to("c", T + 2, &Person::phone(PHONE)),
            graph.document(&person, "theirs", T + 3, File::of(WORD)),
            person.echo("d", T + 4, WORD),
            person.status("e", T + 5, "failed"),
            person.preference(T + 6, "stop"),
            person.text("f", T + 7, WORD).without("id"),
            person.history(&[person.text("g", T - DAY, WORD)]),
            Item::notice(
                "calls",
                json!({"calls": [{"from": PHONE, "event": "connect", "timestamp": T.to_string()}]}),
            ),
            Item {
                contact: None,
                ..in_group.with("id", "wamid.group").with("recipient_participant_id", PHONE)
            },
        ];
        system
            .hear(&[
                customer(1).text("a", T, "stays"),
                graph.document(&customer(2), "other", T, File::of("stays")),
            ])
            .await?;
        for item in &theirs {
            system.hear(std::slice::from_ref(item)).await?;
        }
        system.shows("select count(*) from bustia.media where state = 'stored'", "2").await?;
        Ok(Self { system, theirs, _graph: graph })
    }

    /// The places in which their numbers, user id, wamids or words can be found.
    async fn traces(&self) -> anyhow::Result<Vec<&'static str>> {
        let wamids = self.theirs.iter().map(Item::wamid).filter(|wamid| wamid.len() > "wamid.group".len());
        let texts: Vec<_> = [PHONE, OLD_PHONE, USER_ID, WORD].into_iter().chain(wamids).collect();
        // A dump shows `bytea` in hex.
        let needles: Vec<_> =
            texts.into_iter().flat_map(|text| [text.to_owned(), hex::encode(text)]).collect();
        let under = |folder| files_under(&self.system.dir.join(folder));
        let places = [
            ("database", vec![self.system.backup().await?.into_bytes()]),
            ("media", under("media")),
            ("stream", under("nats-0")),
            ("logs", under("logs")),
        ];
        let holds_one = |file: &Vec<u8>| {
            let text = String::from_utf8_lossy(file);
            needles.iter().any(|needle| text.contains(needle))
        };
        Ok(places
            .into_iter()
            .filter(|(_, files)| files.iter().any(holds_one))
            .map(|(place, _)| place)
            .collect())
    }

    async fn assert_erased(&self, after: &str) -> Outcome {
        let look = async || {
            let traces = self.traces().await?;
            anyhow::ensure!(traces.is_empty(), "traces in {traces:?}");
            Ok(())
        };
        wait::until(after, look).await?;
        let others =
            "select phone, type from bustia.leads l left join bustia.messages on lead_id = l.id order by 1";
        assert_eq!(self.system.sql(others).await?, "34600000001|text\n34600000002|document", "{after}");
        assert_eq!(files_under(&self.system.dir.join("media")), [b"stays"], "{after}");
        Ok(())
    }
}

#[tokio::test]
async fn export_holds_all_of_one_person_and_nothing_of_another() -> Outcome {
    let scene = Scene::start(&[]).await?;
    let export = scene.system.json(&["export", "--user-id", USER_ID]).await?;
    let places =
        ["leads", "identities", "messages", "activities", "group_statuses", "notices", "dead_letters"];
    assert_eq!(places.map(|place| export[place].as_array().unwrap().len()), [2, 3, 7, 6, 1, 2, 1]);
    assert_eq!(export["media"][0]["content_base64"], BASE64_STANDARD.encode(WORD));
    assert!(!export.to_string().contains("3460000000"), "{export:#}");
    assert_eq!(scene.system.run(&["export", "--phone", "+34 699 99 99 99"]).await?.code, Some(1));
    Ok(())
}

#[tokio::test]
async fn an_erased_person_stays_erased_whichever_way_their_data_comes_back() -> Outcome {
    let mut scene = Scene::start(&[]).await?;
    let backup = scene.system.backup().await?;
    let erase = ["erase", "--phone", PHONE];
    assert_eq!(scene.system.run(&erase).await?.code, Some(2));
    let foretold = scene.system.json(&[&erase[..], &["--dry-run"]].concat()).await?;
    assert_eq!(scene.traces().await?, ["database", "media", "stream"]);

    let erased = scene.system.json(&[&erase[..], &["--yes"]].concat()).await?;
    assert_eq!((&erased["rows"], &erased["stream"]), (&foretold["rows"], &foretold["stream"]));
    assert_eq!(erased["stream"]["overwritten"], scene.theirs.len());
    assert_eq!(scene.traces().await?, [""; 0]);
    scene.system.json(&[&erase[..], &["--yes"]].concat()).await?;
    scene.assert_erased("a repeat").await?;

    scene.system.meta.deliver(webhook(&scene.theirs)).await?;
    scene.system.drained().await?;
    scene.assert_erased("a late retry").await?;

    scene.system.json(&["replay", "--rewrite"]).await?;
    scene.assert_erased("a replay").await?;

    scene.system.restore("").await?;
    scene.assert_erased("a rebuild").await?;

    scene.system.restore(&backup).await?;
    scene.assert_erased("a restore").await?;

    scene.system.hear(&[Person::phone(PHONE).text("new", now() + 1, "it is me again")]).await?;
    let returned = format!(
        "select l.name, body from bustia.leads l join bustia.messages on lead_id = l.id where phone = '{PHONE}'"
    );
    assert_eq!(scene.system.sql(&returned).await?, "|it is me again");
    Ok(())
}

#[tokio::test]
async fn a_shared_body_is_cut_down_and_brings_back_only_the_others() -> Outcome {
    let mut system = System::start().await?;
    system
        .meta
        .deliver(packed(&[customer(1).text("a", T, "erased"), customer(2).text("a", T, "kept")]))
        .await?;
    system.drained().await?;

    let stream = &system.json(&["erase", "--phone", "34600000001", "--yes"]).await?["stream"];
    assert_eq!((&stream["overwritten"], &stream["shared"]), (&json!(0), &json!(1)));
    assert_eq!(stream["shared_until"], Value::Null);

    system.restore("").await?;
    assert_eq!(system.sql("select body from bustia.messages").await?, "kept");
    Ok(())
}

#[tokio::test]
async fn a_lead_that_a_crm_holds_is_emptied_and_its_pending_events_give_way_to_lead_erased() -> Outcome {
    let system = System::start().await?;
    let listener = system.listener(&[]).await?;
    listener.answer_with(500);
    system.hear(&[customer(1).named(WORD).text("a", T, WORD)]).await?;
    system.shows("select count(last_error), count(*) from bustia.outbox", "1|2").await?;
    system.sql("create table deals (lead bigint references bustia.leads on delete cascade)").await?;
    let id = system.sql("insert into deals select id from bustia.leads returning lead").await?;

    system.json(&["erase", "--lead", &id, "--yes"]).await?;
    listener.answer_with(200);
    assert_eq!(
        system.sql("select phone, name, status from bustia.leads join deals on lead = id").await?,
        "||erased"
    );
    assert_eq!(system.event_types(&listener).await?, ["lead.erased"]);
    assert_eq!(listener.events()[0]["data"]["lead"], json!({"id": id.parse::<i64>()?, "external_id": null}));
    Ok(())
}

#[tokio::test]
async fn an_erasure_during_live_ingest_misses_nothing() -> Outcome {
    let system = System::start().await?;
    let _second = system.service(Role::Processor).await?;
    system.hear(&[customer(0).text("first", T, "hello")]).await?;

    let (erasing, mut sent) = (std::cell::Cell::new(true), 0);
    let traffic = async {
        while erasing.get() {
            sent += 1;
            system
                .meta
                .send(&[0, 1].map(|number| customer(number).text(&sent.to_string(), T, "more")))
                .await?;
        }
        Ok(())
    };
    let erase = async {
        system.json(&["erase", "--phone", "34600000000", "--yes"]).await.map(|_| erasing.set(false))
    };
    tokio::try_join!(traffic, erase)?;
    system.drained().await?;

    let left =
        "select phone, count(*) from bustia.messages full join bustia.leads l on l.id = lead_id group by 1";
    assert_eq!(system.sql(left).await?, format!("34600000001|{sent}"));
    assert_eq!(system.stream().await?.cached_info().state.messages, sent);
    Ok(())
}

#[tokio::test]
async fn erasures_survive_the_loss_of_the_journal_and_need_their_key() -> Outcome {
    let mut scene = Scene::start(&[("BUSTIA_ERASURE_KEY", "kept in a vault")]).await?;
    let backup = scene.system.backup().await?;
    scene.system.json(&["erase", "--user-id", USER_ID, "--yes"]).await?;

    let jetstream = scene.system.nats.jetstream().await?;
    jetstream.delete_stream("WHATSAPP~JOURNAL").await?;
    scene.system.shows("select needs_snapshot, snapshot_at > refilled_at from bustia.journal", "f|t").await?;
    scene.system.restore(&backup).await?;
    scene.assert_erased("a restore").await?;

    scene.system.set("BUSTIA_ERASURE_KEY", "another");
    let refused = scene.system.run(&[]).await?;
    assert!(refused.code == Some(2) && refused.stderr.contains("BUSTIA_ERASURE_KEY"), "{refused:?}");
    Ok(())
}
