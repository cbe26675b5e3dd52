//! All that is held on one person, as a JSON document.

use std::collections::BTreeMap;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{Stream, StreamExt, stream};
use serde_json::{Value, json};

use super::subject::{self, Name};
use crate::files::Storage;
use crate::store::Conn;

pub struct Export {
    rows: BTreeMap<String, Vec<Value>>,
    media: Vec<Value>,
    storage: Option<Storage>,
}

impl Export {
    /// None if nothing is held.
    pub async fn read(conn: &Conn, name: &Name, storage: Option<Storage>) -> anyhow::Result<Option<Self>> {
        let mut rows = subject::find(conn, name).await?.export(conn).await?;
        if rows.values().all(Vec::is_empty) {
            return Ok(None);
        }
        let media = rows.remove("media").unwrap_or_default();
        anyhow::ensure!(
            storage.is_some() || media.iter().all(|row| stored_path(row).is_none()),
            "this person has media: set BUSTIA_MEDIA_STORE to include it"
        );
        Ok(Some(Self { rows, media, storage }))
    }

    /// Piece by piece, so that only one file is in memory at a time.
    pub fn into_text(self) -> impl Stream<Item = anyhow::Result<String>> {
        let Self { rows, media, storage } = self;
        let places: String =
            rows.iter().map(|(name, rows)| format!(",\n\"{name}\": {:#}", json!(rows))).collect();
        let opening = format!("{{\n\"exported_at\": {}{places},\n\"media\": [", json!(chrono::Utc::now()));
        let files = stream::iter(media).enumerate().then(move |(index, row)| {
            let (storage, separator) = (storage.clone(), if index == 0 { "" } else { ",\n" });
            async move { Ok(format!("{separator}{:#}", with_content(row, storage).await?)) }
        });
        stream::iter([Ok(opening)]).chain(files).chain(stream::iter([Ok("]\n}\n".into())]))
    }
}

fn stored_path(row: &Value) -> Option<String> {
    row.get("state").filter(|state| *state == "stored")?;
    Some(row.get("path")?.as_str()?.to_owned())
}

async fn with_content(mut row: Value, storage: Option<Storage>) -> anyhow::Result<Value> {
    if let (Some(storage), Some(path), Some(members)) = (storage, stored_path(&row), row.as_object_mut()) {
        let file = storage
            .get(&path)
            .await?
            .with_context(|| format!("{path} is missing from BUSTIA_MEDIA_STORE"))?;
        members.insert("content_base64".into(), BASE64_STANDARD.encode(file.bytes().await?).into());
    }
    Ok(row)
}
