//! How many messages a second a number may carry: what `BUSTIA_SEND_RATE` says, else what Meta says.

use std::time::Duration;

use super::Sender;
use crate::graph::messages::Throughput;
use crate::graph::settings::parse_id;

/// Meta raises it by itself, but seldom.
const KEPT_FOR: Duration = Duration::from_secs(3600);

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Settings")]
pub struct Rates {
    /// The most sends a second for each business number, such as 80 or 80,PHONE_NUMBER_ID=1000 [default: Meta's own limit]
    #[arg(long, env = "BUSTIA_SEND_RATE", value_delimiter = ',', value_parser = parse_rate)]
    send_rate: Vec<Rate>,
}

#[derive(Clone, Debug)]
struct Rate {
    /// None for every number that is not named.
    number: Option<String>,
    per_second: u16,
}

impl Sender {
    /// Until Meta has answered it is the lowest that there is, and if Meta will not say, the usual one.
    pub(super) fn rate_of(&self, number: &str) -> i32 {
        if let Some(given) = self.rates.given_for(number) {
            return given.into();
        }
        self.throughputs.refresh(number, KEPT_FOR, || {
            let (graph, number) = (self.graph.clone(), number.to_owned());
            async move { graph.throughput(&number).await }
        });
        let entry = self.throughputs.watch(number);
        let entry = entry.borrow();
        let unread = if entry.failure.is_some() { Throughput::Standard } else { Throughput::Coexistence };
        entry.read.as_ref().map_or(unread, |(read, _)| **read).per_second()
    }
}

impl Rates {
    fn given_for(&self, number: &str) -> Option<u16> {
        let given_for = |wanted| self.send_rate.iter().find(|rate| rate.number.as_deref() == wanted);
        given_for(Some(number)).or(given_for(None)).map(|rate| rate.per_second)
    }
}

fn parse_rate(text: &str) -> Result<Rate, &'static str> {
    let (number, rate) = text.split_once('=').map_or((None, text), |(number, rate)| (Some(number), rate));
    let per_second = rate
        .trim()
        .parse()
        .ok()
        .filter(|rate| *rate > 0)
        .ok_or("a rate is a whole number from 1 to 65535")?;
    Ok(Rate { number: number.map(parse_id).transpose()?, per_second })
}
