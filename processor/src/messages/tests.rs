use crate::testing::*;

/// Follows the cursor to the end.
async fn found(api: &Api, query: &str) -> anyhow::Result<String> {
    let (mut bodies, mut cursor) = (Vec::new(), String::new());
    loop {
        let (status, page) = api.get(&format!("/v1/messages?{query}{cursor}")).await?;
        anyhow::ensure!(status == 200, "{page}");
        bodies.extend(
            page["messages"]
                .as_array()
                .unwrap()
                .iter()
                .map(|one| one["body"].as_str().unwrap_or("-").to_owned()),
        );
        let Some(next) = page["next_cursor"].as_str() else { return Ok(bodies.join("|")) };
        cursor = format!("&cursor={next}");
    }
}

#[tokio::test]
async fn messages_are_found_by_the_words_that_they_have_now() -> Outcome {
    let (system, person) = (System::start().await?, customer(1));
    let api = Api::start(&system).await?;
    let (edited, deleted) = (person.text("c", T + 2, "order one"), person.text("d", T + 3, "order gone"));
    let revoke = person.message("f", T + 5, "revoke", json!({"original_message_id": deleted.wamid()}));
    let edit = person.edit("e", T + 4, edited.wamid(), "parcel two");
    let others = [person.text("a", T, "ÑANDÚ order"), customer(2).text("b", T + 1, "100% (sure)")];
    system.hear(&[&others[..], &[edited, deleted, edit, revoke]].concat()).await?;
    // More than a slice, between the oldest and the rest.
    let filler = format!("insert into bustia.message_rows (wamid, occurred_at, direction, content_rank, content_digest, last_effect, is_live, phone_number_id)
         select 'x' || n, to_timestamp({T} + 0.5), 'outbound', 0, 0, 0, false, 'other' from generate_series(1, 45000) n");
    system.sql(&filler).await?;

    let own = format!("phone_number_id={NUMBER_ID}&limit=1");
    for (query, expected) in [
        ("q=order", "ÑANDÚ order"),
        ("q=ORDER+%C3%B1and%C3%BA", "ÑANDÚ order"),
        ("q=Parcel", "parcel two"),
        ("q=%25+(", "100% (sure)"),
        ("q=.*", ""),
        ("q=o&since=2999-01-01T00:00:00+00:00", ""),
        (&own, "-|parcel two|100% (sure)|ÑANDÚ order"),
    ] {
        assert_eq!(found(&api, query).await?, expected, "{query}");
    }
    Ok(())
}

#[tokio::test]
async fn an_error_names_the_parameter_or_the_thing_that_is_unknown() -> Outcome {
    let system = System::start().await?;
    let api = Api::start(&system).await?;
    for (path, status, words) in [
        ("/v1/messages?limit=5000", 400, "limit: it takes a number from 1 to 200"),
        ("/v1/leads?updated_since=yesterday", 400, "updated_since: it takes a time such as"),
        ("/v1/leads?updated_since=2026-06-01T09:30:00.5+00:00", 200, "leads"),
        ("/v1/lead/1", 404, "no such route"),
        ("/v1/leads/1", 404, "no such lead"),
        ("/v1/messages/wamid.none", 404, "no message"),
    ] {
        let answer = api.get(path).await?;
        assert!(answer.0 == status && answer.1.to_string().contains(words), "{path}: {answer:?}");
    }
    Ok(())
}
