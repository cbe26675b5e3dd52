use bustia_devkit::stack::programs;

use crate::system::*;

#[tokio::test]
async fn the_api_conforms_to_its_own_document() -> Outcome {
    let stack = System::start().await?;
    let Api(serve) = Api::start(&stack).await?;
    let report = tool("schemathesis", |command| {
        command.current_dir(&stack.dir).env("NO_PROXY", "127.0.0.1");
        command.arg("--config-file").arg(programs::checkout().join("deploy/devkit/tests/schemathesis.toml"));
        command.args([
            "run",
            &serve.url("/openapi.json"),
            "--checks",
            "all",
            "--seed",
            "1",
            "--max-examples",
            "30",
        ]);
        command.args(["--header", &format!("Authorization: Bearer {API_TOKEN}")])
    })
    .await?;
    assert!(report.contains("Tested: 28"), "{report}");
    Ok(())
}
