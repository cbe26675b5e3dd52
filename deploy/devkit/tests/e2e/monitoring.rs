//! The shipped alert rules and dashboard.

use bustia_devkit::stack::programs;

use crate::system::*;

fn shipped(path: &str) -> std::io::Result<String> {
    std::fs::read_to_string(programs::checkout().join(path))
}

#[tokio::test]
async fn the_alert_rules_pass_their_tests() -> Outcome {
    let monitoring = programs::checkout().join("deploy/monitoring");
    let report = tool("promtool", |promtool| {
        promtool.current_dir(monitoring).args(["test", "rules", "alerts.test.yml"])
    })
    .await?;
    assert!(report.contains("SUCCESS"), "{report}");
    Ok(())
}

#[tokio::test]
async fn every_metric_in_the_dashboard_and_the_alert_rules_exists() -> Outcome {
    let system = System::start().await?;
    system.hear(&[customer(1).text("a", T, "hello")]).await?;

    let dashboard: Value = serde_json::from_str(&shipped("deploy/monitoring/dashboard.json")?)?;
    let used = dashboard["panels"].to_string() + &shipped("deploy/monitoring/alerts.yml")?;
    let words = used.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let names: Vec<_> = words.filter(|word| word.starts_with("bustia_")).collect();
    assert!(names.len() > 10);
    let compare = async || {
        let pages = system.gateway.ops("/metrics").await?.text().await?
            + &system.processor.ops("/metrics").await?.text().await?;
        let absent: Vec<_> = names.iter().filter(|name| !pages.contains(**name)).collect();
        anyhow::ensure!(absent.is_empty(), "{absent:?}");
        Ok(())
    };
    wait::until("every metric", compare).await
}
