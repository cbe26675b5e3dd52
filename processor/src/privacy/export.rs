//! All that is held on one person, as a JSON document. It is written as it is read, so that only a few rows, or
//! one file, are in memory at a time.

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::TryStreamExt;
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use super::personal_data::{Exported, PLACES, Subject};
use super::subject::{self, Name};
use crate::files::Storage;
use crate::postgres::{Conn, connect};

/// A reader that has stopped must not keep a connection for ever.
const READER_PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);
const PIECE_BYTES: usize = 64 * 1024;

/// The document's text, piece by piece. There are none if nothing is held.
pub type Pieces = mpsc::Receiver<anyhow::Result<String>>;

/// `turn` is held until the connection is closed.
pub async fn start(
    mut conn: Conn,
    name: &Name,
    storage: Option<Storage>,
    turn: Option<OwnedSemaphorePermit>,
) -> anyhow::Result<Pieces> {
    connect::look_up_by_key(&mut conn).await?;
    let subject = subject::find(&conn, name).await?;
    anyhow::ensure!(
        storage.is_some() || !subject.has_stored_media(&conn).await?,
        "this person has media: set BUSTIA_MEDIA_STORE to include it"
    );
    let (sender, pieces) = mpsc::channel(1);
    tokio::spawn(async move {
        // Dropping the connection ends the query, once nobody is left to read it.
        let written = tokio::select! {
            written = write(conn, &subject, storage.as_ref(), &sender) => written,
            () = sender.closed() => return,
        };
        drop(turn);
        if let Err(error) = written {
            sender.send(Err(error)).await.ok();
        }
    });
    Ok(pieces)
}

async fn write(
    mut conn: Conn,
    subject: &Subject,
    storage: Option<&Storage>,
    out: &mpsc::Sender<anyhow::Result<String>>,
) -> anyhow::Result<()> {
    let send = async |piece| {
        out.send_timeout(Ok(piece), READER_PATIENCE).await.ok().context("nobody is reading the export")
    };
    let mut text = format!("{{\n\"exported_at\": {}", json!(chrono::Utc::now()));
    let mut begun: Vec<String> = Vec::new();
    let mut rows = std::pin::pin!(subject.export(&mut conn).await?);
    while let Some(Exported { place, mut row }) = rows.try_next().await? {
        if place == "media" {
            add_content(&mut row, storage).await?;
        }
        if begun.last() == Some(&place) {
            text += ",\n";
        } else {
            text += &format!("{},\n\"{place}\": [", if begun.is_empty() { "" } else { "]" });
            begun.push(place);
        }
        text += &format!("{row:#}");
        if text.len() >= PIECE_BYTES {
            send(std::mem::take(&mut text)).await?;
        }
    }
    if !begun.is_empty() {
        let empty = PLACES.iter().filter(|place| !begun.iter().any(|begun| begun == *place));
        let empty: String = empty.map(|place| format!(",\n\"{place}\": []")).collect();
        send(format!("{text}]{empty}\n}}\n")).await?;
    }
    Ok(())
}

async fn add_content(row: &mut Value, storage: Option<&Storage>) -> anyhow::Result<()> {
    if let (Some(storage), Some(path), Some(members)) = (storage, stored_path(row), row.as_object_mut()) {
        let file = storage
            .get(&path)
            .await?
            .with_context(|| format!("{path} is missing from BUSTIA_MEDIA_STORE"))?;
        members.insert("content_base64".into(), BASE64_STANDARD.encode(file.bytes().await?).into());
    }
    Ok(())
}

fn stored_path(row: &Value) -> Option<String> {
    row.get("state").filter(|state| *state == "stored")?;
    Some(row.get("path")?.as_str()?.to_owned())
}
