use crate::system::*;

fn with_button(name: &str, value: &str) -> Value {
    let parameters = json!([{"type": "text", "text": value}]);
    let components = json!([{"type": "body", "parameters": parameters},
                            {"type": "button", "sub_type": "url", "index": "0", "parameters": parameters}]);
    json!({"type": "template", "template": {"name": name, "language": {"code": "en"}, "components": components}})
}

#[tokio::test]
async fn a_login_code_reaches_meta_and_nobody_else() -> Outcome {
    let mut sender = Sender::start(&[]).await?;
    sender.processor.end(Signal::SIGTERM).await?;
    let send = async |sender: &Sender, key, name, value| {
        sender.caller.send(key, &bustia_devkit::caller::to("+34600000001", with_button(name, value))).await
    };
    let (code, order) =
        (send(&sender, "code", "code", "K73914Z").await?, send(&sender, "order", "shipped", "A1042").await?);
    assert!(!sender.sql("select content::text from bustia.sends").await?.contains("K73914Z"));

    sender.processor.resume().await?;
    sender.reaches(&code, "accepted").await?;
    sender.reaches(&order, "accepted").await?;
    sender.shows("select count(type) from bustia.messages", "2").await?;
    assert!(sender.graph.taken()[0].request.to_string().contains("K73914Z"));
    assert!(!sender.backup().await?.contains("K73914Z"));
    // The same shape, but Meta lists it as a utility template.
    assert_eq!(sender.sql("select count(*) from bustia.messages where body like '%A1042%'").await?, "1");
    Ok(())
}
