//! Finds segments that are missing or damaged, without reading all of them each time.

use std::collections::HashMap;

use chrono::{DateTime, Utc};

use super::index::Index;
use super::{Archive, Damage};

#[derive(Default)]
pub struct Inspector {
    /// When each file was last written, as of the last look.
    written_at: HashMap<i64, DateTime<Utc>>,
}

impl Inspector {
    /// Reads the files that look wrong or have changed, those named in `known_damage`, and one at random, since
    /// a disk can also rot unseen. It brings `index` up to date with those that are sound.
    pub async fn look(
        &mut self,
        archive: &Archive,
        index: &mut Index,
        known_damage: &[String],
    ) -> anyhow::Result<Vec<Damage>> {
        let (files, mut found) = (archive.files().await?, Vec::new());
        let by_chance = rand::random_range(0..index.segments.len().max(1));
        for (place, listing) in index.segments.clone().into_iter().enumerate() {
            let Some(file) = files.get(&listing.number) else {
                found.push(Damage::Missing(listing.file_name()));
                continue;
            };
            let before = self.written_at.insert(listing.number, file.last_modified);
            let is_suspect = file.size != listing.file_bytes
                || before.is_some_and(|before| before != file.last_modified)
                || known_damage.iter().any(|damage| damage.starts_with(&listing.file_name()));
            if is_suspect || place == by_chance {
                match archive.read(&listing).await? {
                    Ok(segment) => index.describe(listing.number, &segment, file.size),
                    Err(damage) => found.push(damage),
                }
            }
        }
        Ok(found)
    }
}
