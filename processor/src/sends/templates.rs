//! Each number's templates, for their category and their text. Meta rations these calls, so they are kept a while.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bustia_whatsapp::template::Template;
use serde_json::Value;

use crate::graph::{Failure, Graph};

/// Meta can change a category.
const KEPT_FOR: Duration = Duration::from_secs(300);
/// Before asking again for one that was not listed, or after a failure.
const SHORTEST_REST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Templates {
    by_number: Mutex<HashMap<String, Listing>>,
    /// So that a campaign's first sends make one call between them.
    reading: tokio::sync::Mutex<()>,
}

struct Listing {
    templates: Vec<Arc<Template>>,
    asked_at: Instant,
    failure: Option<Failure>,
}

/// None if Meta does not list it.
pub type Found = Result<Option<Arc<Template>>, Failure>;

impl Templates {
    pub async fn find(&self, graph: &Graph, number: &str, content: &Value) -> Found {
        if !self.look(number, content).1 {
            let _turn = self.reading.lock().await;
            if !self.look(number, content).1 {
                self.keep(number, read(graph, number).await);
            }
        }
        self.look(number, content).0
    }

    /// Calls nobody, so it can be used inside a transaction.
    pub fn text_of(&self, number: &str, content: &Value) -> Option<String> {
        self.look(number, content).0.ok()??.text_for(content)
    }

    /// Also says whether that is fresh enough.
    fn look(&self, number: &str, content: &Value) -> (Found, bool) {
        let by_number = self.by_number.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(Listing { templates, asked_at, failure }) = by_number.get(number) else {
            return (Ok(None), false);
        };
        match templates.iter().find(|template| template.is_named_by(content)) {
            Some(template) => (Ok(Some(template.clone())), asked_at.elapsed() < KEPT_FOR),
            None => (failure.clone().map_or(Ok(None), Err), asked_at.elapsed() < SHORTEST_REST),
        }
    }

    /// After a failure the last list still serves.
    fn keep(&self, number: &str, read: Result<Vec<Template>, Failure>) {
        let mut by_number = self.by_number.lock().unwrap_or_else(PoisonError::into_inner);
        let (templates, failure) = match read {
            Ok(templates) => (templates.into_iter().map(Arc::new).collect(), None),
            Err(failure) => {
                tracing::warn!(number, "cannot read the templates: {failure}");
                (by_number.remove(number).map(|last| last.templates).unwrap_or_default(), Some(failure))
            }
        };
        by_number.insert(number.into(), Listing { templates, asked_at: Instant::now(), failure });
    }
}

async fn read(graph: &Graph, number: &str) -> Result<Vec<Template>, Failure> {
    if let Some(account) = graph.number_health(number).await.ok().and_then(|health| health.account) {
        return graph.templates(&account).await;
    }
    for account in graph.accounts().await? {
        if graph.numbers(&account).await?.iter().any(|own| own.id == number) {
            return graph.templates(&account).await;
        }
    }
    tracing::warn!(number, "cannot read the templates: set WHATSAPP_ACCOUNT_ID to this number's account");
    Ok(Vec::new())
}
