use reqwest::Body;

use crate::testing::*;

async fn upload(sender: &Sender, mime_type: &str, body: Body) -> anyhow::Result<(u16, Value)> {
    let request =
        bustia_devkit::http().post(sender.api.0.url(&format!("/v1/media?phone_number_id={NUMBER_ID}")));
    let answer = request.bearer_auth(API_TOKEN).header("content-type", mime_type).body(body).send().await?;
    Ok((answer.status().as_u16(), answer.json().await?))
}

fn of_unknown_length(bytes: usize) -> Body {
    Body::wrap_stream(futures_util::stream::iter([std::io::Result::Ok(vec![7; bytes])]))
}

#[tokio::test]
async fn a_file_reaches_meta_whole_or_not_at_all() -> Outcome {
    let sender = Sender::start(&[]).await?;
    sender.graph.world().setup.requires_app_secret = true;
    for body in [vec![7; 400_000].into(), of_unknown_length(400_000)] {
        let (status, file) = upload(&sender, "application/pdf", body).await?;
        assert_eq!(status, 200, "{file}");
        let kept = sender.graph.world().files.remove(text(&file["id"])).unwrap();
        assert!(kept.bytes == [7; 400_000] && kept.mime_type.as_deref() == Some("application/pdf"));
    }

    for (mime_type, body, status) in [
        ("image/webp", vec![7; 512_001].into(), 413),
        ("image/webp", of_unknown_length(512_001), 413),
        ("image/png", of_unknown_length(0), 422),
        ("multipart/form-data; boundary=x", "--x".into(), 400),
    ] {
        assert_eq!(upload(&sender, mime_type, body).await?.0, status, "{mime_type}");
    }
    assert!(sender.graph.world().files.is_empty());
    Ok(())
}
