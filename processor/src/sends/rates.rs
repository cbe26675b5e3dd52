//! `BUSTIA_SEND_RATE`

use crate::graph::settings::parse_id;

/// What Meta gives a number until it upgrades it.
const USUAL_RATE: u16 = 80;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Settings")]
pub struct Rates {
    /// The most sends a second for each business number, such as 80 or 80,PHONE_NUMBER_ID=1000
    #[arg(long, env = "BUSTIA_SEND_RATE", default_value = "80", value_delimiter = ',', value_parser = parse_rate)]
    send_rate: Vec<Rate>,
}

#[derive(Clone, Debug)]
struct Rate {
    /// None for every number that is not named.
    number: Option<String>,
    per_second: u16,
}

impl Rates {
    pub fn of(&self, number: &str) -> i32 {
        let given_for = |wanted| self.send_rate.iter().find(|rate| rate.number.as_deref() == wanted);
        given_for(Some(number)).or(given_for(None)).map_or(USUAL_RATE, |rate| rate.per_second).into()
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
