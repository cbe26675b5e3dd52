use bustia_devkit::meta::scenario::Scenario;

use crate::testing::*;

#[tokio::test]
async fn a_lead_is_found_by_any_of_its_names() -> Outcome {
    let system = System::start().await?;
    let (console, person) =
        (Api::start(&system).await?, Person::phone("551187654321").with_user_id("BR.77").named("Padaria"));
    system.meta.deliver_all(Scenario::new(1, 20).webhooks(1, 5)).await?;
    system.hear(&[person.text("a", T, "bom dia")]).await?;

    for query in ["%2B55 (11) 98765-4321", "11 98765 4321", "BR.77", &escaped(&person.wamid("a"))] {
        let page = console.fetch(&format!("/lookup?q={query}")).await?;
        assert!(page.headers()["content-security-policy"].to_str()?.starts_with("default-src 'none'"));
        let page = page.text().await?;
        assert!(page.contains("Padaria") && page.contains("bom dia"), "{query}");
    }
    assert!(console.fetch("/lookup?q=%00'%25").await?.text().await?.contains("Nothing found"));
    Ok(())
}
