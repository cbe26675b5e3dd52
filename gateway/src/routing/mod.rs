//! Hands each verified body to its business. With no routes there is one, and the body is not looked at.

pub mod business;
mod routes;
mod shares;

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

use bustia_shared::namespace::Namespace;
use futures_util::future::join_all;
use secrecy::ExposeSecret;

use self::business::Business;
use self::shares::Shares;
use crate::server::config::Routes;
use crate::server::refusal::Refusal;
use crate::server::secrets::Secrets;
use crate::signature::VerifiedBody;

type ByAccount = HashMap<String, Arc<Business>>;

pub struct Router {
    /// Takes whatever has no route.
    pub main: Arc<Business>,
    by_account: RwLock<Arc<ByAccount>>,
}

impl Router {
    pub fn new(main: &Namespace) -> Self {
        Self { main: Arc::new(Business::new(main.clone())), by_account: RwLock::default() }
    }

    pub async fn publish(&self, body: VerifiedBody, secrets: &Secrets) -> Result<(), Refusal> {
        let routes = self.routes();
        if routes.is_empty() {
            return self.main.publish(body).await;
        }
        match shares::divide(body.bytes(), |account| routes.get(account).unwrap_or(&self.main)) {
            Shares::Whole(business) => business.publish(body).await,
            // If one fails Meta sends it all again, and the others drop their duplicates.
            Shares::Divided(parts) => {
                let publish = async |(business, part): (&Arc<Business>, String)| {
                    business.publish(secrets.sign_part(&body, part.into())?).await
                };
                join_all(parts.into_iter().map(publish)).await.into_iter().collect()
            }
        }
    }

    /// Returns the businesses that are new. If the setting is wrong, nothing changes.
    pub fn reload(&self, setting: &Routes) -> anyhow::Result<Vec<Arc<Business>>> {
        let wanted = routes::parse(setting.optional()?.as_ref().map_or("", ExposeSecret::expose_secret))?;
        let (old, mut added, mut new) = (self.routes(), Vec::new(), ByAccount::new());
        for (account, namespace) in wanted {
            let known = [&self.main]
                .into_iter()
                .chain(old.values())
                .chain(&added)
                .find(|business| business.namespace == namespace)
                .cloned();
            let business =
                known.unwrap_or_else(|| Arc::clone(added.push_mut(Arc::new(Business::new(namespace)))));
            new.insert(account, business);
        }
        if new != *old {
            tracing::info!(accounts = new.len(), "routes changed");
            let is_unused = |business: &&Arc<Business>| {
                **business != self.main && !new.values().any(|used| used == *business)
            };
            old.values().filter(is_unused).for_each(|business| business.retired.cancel());
            *self.by_account.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(new);
        }
        Ok(added)
    }

    fn routes(&self) -> Arc<ByAccount> {
        self.by_account.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
