use bustia_devkit::graph::{APP_ID, Graph, Setup};
use bustia_devkit::receiver::Receiver;

use crate::system::*;

const ELSEWHERE: &str = "https://tool.example/hook?key=hunter2";

/// The processor was started before the app was named, so it does not repeat the check.
async fn with_new_app() -> anyhow::Result<(System, Graph)> {
    let mut system = System::start().await?;
    let (graph, url) = (Graph::serve(&mut system)?, system.gateway.url(""));
    system.set("WHATSAPP_APP_ID", APP_ID);
    system.set("BUSTIA_PUBLIC_URL", url);
    Ok((system, graph))
}

/// The details of its faults, each of which must have a remedy.
async fn faults(stack: &Stack) -> anyhow::Result<String> {
    let ran = stack.run(&["meta", "check", "--json"]).await?;
    let report = ran.json()?;
    let faults: Vec<_> = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["outcome"] == "fault")
        .collect();
    assert!(faults.iter().all(|fault| fault["remedy"] != "") && !ran.stdout.contains("hunter2"), "{report}");
    assert_eq!(ran.code, Some((!faults.is_empty()).into()), "{report}");
    Ok(faults.iter().map(|fault| text(&fault["detail"])).collect())
}

#[tokio::test]
async fn connect_makes_a_new_app_work_and_check_names_each_way_to_break_it() -> Outcome {
    let (mut system, graph) = with_new_app().await?;
    let found = faults(&system).await?;
    assert!(found.contains("no active callback URL") && found.contains("is not subscribed"), "{found}");
    system.json(&["meta", "connect", "--yes"]).await?;
    assert_eq!(faults(&system).await?, "");

    type Breakage = fn(&mut Setup);
    let breakages: [(Breakage, &str); 7] = [
        (|setup| setup.app_secret = "reset".into(), "did not accept the app secret"),
        (|setup| setup.callback_url = Some(ELSEWHERE.into()), "https://tool.example/hook, and not"),
        (|setup| setup.fields.clear(), "messages is not subscribed"),
        (|setup| setup.account_override = Some(ELSEWHERE.into()), "Account 900800700600500 has an override"),
        (|setup| setup.number_override = Some(ELSEWHERE.into()), "Number 100200300400500 has an override"),
        (|setup| setup.scopes.truncate(1), "lacks whatsapp_business_management"),
        (|setup| setup.can_send = "BLOCKED", "cannot send. Fault 141014"),
    ];
    for (breakage, expected) in breakages {
        let (callback_url, fields) = (Some(system.gateway.url("/webhook")), vec!["messages".into()]);
        graph.world().setup = Setup { callback_url, fields, is_account_subscribed: true, ..Setup::default() };
        breakage(&mut graph.world().setup);
        let found = faults(&system).await?;
        assert!(found.contains(expected), "{found}");
    }

    // With no token and no database it still checks the secret, which this command has and the gateway has not.
    graph.world().setup.app_secret = "reset".into();
    system.set("WHATSAPP_APP_SECRET", "reset,stale");
    system.env.retain(|name, _| !["WHATSAPP_GRAPH_TOKEN", "DATABASE_URL"].contains(&name.as_str()));
    assert!(faults(&system).await?.ends_with("does not have that secret."));
    Ok(())
}

#[tokio::test]
async fn connect_replaces_nothing_unasked() -> Outcome {
    let (system, graph) = with_new_app().await?;
    let elsewhere = || Some(ELSEWHERE.to_owned());
    graph.world().setup = Setup {
        callback_url: elsewhere(),
        fields: vec!["calls".into()],
        is_account_subscribed: true,
        account_override: elsewhere(),
        number_override: elsewhere(),
        ..Setup::default()
    };
    let unasked = system.run(&["meta", "connect"]).await?;
    assert!(
        unasked.code == Some(1) && unasked.stderr.contains("https://tool.example/hook will get no more"),
        "{unasked:?}"
    );
    system.run(&["meta", "connect", "--dry-run", "--yes"]).await?;
    assert_eq!(graph.world().setup.callback_url, elsewhere());

    let script = "echo connect | script -qc 'bustia-processor meta connect' /dev/null";
    assert!(crate::recipes::shell(&system, script, &[]).await?.contains("--remove-overrides"));
    assert_eq!(graph.world().setup.callback_url, Some(system.gateway.url("/webhook")));
    assert_eq!(graph.world().setup.fields[..2], ["calls", "messages"]);
    assert_eq!(faults(&system).await?.matches("has an override").count(), 2);
    system.json(&["meta", "connect", "--yes", "--remove-overrides"]).await?;
    assert_eq!(faults(&system).await?, "");
    Ok(())
}

#[tokio::test]
async fn watchers_share_one_check_and_tell_of_a_reset_secret_before_any_webhook_is_refused() -> Outcome {
    let ((mut system, graph), channel) = (with_new_app().await?, Receiver::start()?);
    system.json(&["meta", "connect", "--yes"]).await?;
    graph.world().calls.clear();
    graph.world().setup.app_secret = "reset".into();
    system.set("BUSTIA_ALERT_URL", &channel.url);
    let _watchers = system.services(Role::Watch, 2).await?;

    assert!(system.raises("meta_secret").await?.contains("App settings"));
    wait::holds("the post", async || {
        Ok(channel.accepted().iter().any(|post| text(&post["text"]).contains("[meta_secret]")))
    })
    .await?;
    assert_eq!(graph.world().calls.iter().filter(|call| call.ends_with("debug_token")).count(), 1);
    Ok(())
}
