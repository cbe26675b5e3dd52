//! What `status` says.

use super::Installation;

#[derive(Debug)]
pub struct Alarm {
    pub name: String,
    pub is_critical: bool,
    pub detail: String,
}

impl Installation {
    /// It fails if the exit code disagrees with them.
    pub async fn alarms(&self) -> anyhow::Result<Vec<Alarm>> {
        let status = self.run(&["status", "--json"]).await?;
        let alarm = |json: &serde_json::Value| {
            let text = |name: &str| json[name].as_str().unwrap_or_default().to_owned();
            Alarm { name: text("name"), is_critical: json["severity"] != "warning", detail: text("detail") }
        };
        let mut alarms: Vec<_> =
            status.json()?["alarms"].as_array().into_iter().flatten().map(alarm).collect();
        let is_unwell = alarms.iter().any(|alarm| alarm.is_critical);
        anyhow::ensure!(status.code == Some(is_unwell.into()), "exit code {:?} with {alarms:?}", status.code);
        // Where the processor is hosted there is never a gateway.
        alarms.retain(|alarm| self.hosted.is_none() || alarm.name != "no_gateway");
        Ok(alarms)
    }
}
