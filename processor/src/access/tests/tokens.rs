use std::time::{Duration, Instant};

use reqwest::Method;

use crate::testing::*;

async fn add(stack: &Stack, scopes: &str) -> anyhow::Result<String> {
    Ok(text(&stack.json(&["tokens", "add", scopes, "--scopes", scopes]).await?["token"]).to_owned())
}

async fn status(serve: &Service, method: Method, path: &str, token: &str) -> anyhow::Result<u16> {
    Ok(bustia_devkit::http()
        .request(method, serve.url(path))
        .bearer_auth(token)
        .send()
        .await?
        .status()
        .as_u16())
}

#[tokio::test]
async fn a_token_does_only_what_its_scopes_allow_however_the_path_is_spelt() -> Outcome {
    let system = System::start().await?;
    let Api(serve) = Api::start(&system).await?;
    let requests = [
        (Method::GET, "/v1/leads", "read"),
        (Method::GET, "/%761/leads", "read"),
        (Method::POST, "/v1/leads", "write"),
        (Method::POST, "/v1/leads/1/erase", "erase"),
        (Method::POST, "/v1/leads/1/%65rase", "erase"),
        (Method::GET, "/dead-letters", "console"),
    ];
    for scope in ["read", "write", "send", "erase", "console"] {
        let token = add(&system, scope).await?;
        for (method, path, needed) in &requests {
            let answer = status(&serve, method.clone(), path, &token).await?;
            assert!(answer != 401 && (answer == 403) == (scope != *needed), "{scope} {path}: {answer}");
        }
        assert!(!system.backup().await?.contains(&token));
    }
    assert_eq!(system.json(&["tokens", "list"]).await?[0]["scopes"], json!(["console"]));
    Ok(())
}

#[tokio::test]
async fn revoking_a_token_ends_its_session_and_failed_logins_take_turns() -> Outcome {
    let stack = Stack::start().await?;
    let (Api(serve), browser) = (Api::start(&stack).await?, bustia_devkit::http());
    let login = |token: &str| browser.post(serve.url("/login")).form(&[("token", token)]).send();
    assert_eq!(login(&add(&stack, "read").await?).await?.status(), 401);

    let signed_in = login(&add(&stack, "console").await?).await?;
    let cookie = signed_in.headers()["set-cookie"].to_str()?.split(';').next().unwrap();
    let visit =
        async |path| anyhow::Ok(browser.get(serve.url(path)).header("cookie", cookie).send().await?.status());
    assert_eq!([visit("/dead-letters").await?, visit("/v1/leads").await?], [200, 403]);
    stack.json(&["tokens", "revoke", "console"]).await?;
    assert_eq!(visit("/dead-letters").await?, 401);

    let started = Instant::now();
    tokio::try_join!(login("one guess"), login("another"))?;
    assert!(started.elapsed() >= Duration::from_secs(2));
    Ok(())
}

#[tokio::test]
async fn the_main_tokens_file_is_read_again() -> Outcome {
    let mut stack = Stack::start().await?;
    let file = stack.dir.join("token");
    std::fs::write(&file, "old\n")?;
    stack.set("BUSTIA_API_TOKEN", "");
    stack.set("BUSTIA_API_TOKEN_FILE", file.display());
    let Api(serve) = Api::start(&stack).await?;

    std::fs::write(&file, "new\n")?;
    wait::holds("the new token", async || Ok(status(&serve, Method::GET, "/v1/leads", "new").await? == 200))
        .await?;
    assert_eq!(status(&serve, Method::GET, "/v1/leads", "old").await?, 401);
    Ok(())
}
