//! The words and buttons by which a customer opts out of marketing, or in again.

/// It leaves out words such as "cancel" and "no", which people also mean otherwise.
pub const USUAL_STOPS: &str = "stop,stop all,stopall,stop promotions,unsubscribe,opt out,opt-out,optout,\
    baja,darme de baja,dar de baja,detener promociones,parar,pare,descadastrar,parar promoções,\
    désabonner,se désabonner,désinscrire,stopp,abbestellen,disiscrivimi,afmelden,berhenti,abonelikten çık,\
    стоп,отписаться,إيقاف,إلغاء الاشتراك,बंद करो,स्टॉप,退订";
pub const USUAL_STARTS: &str = "start,unstop,subscribe,resume promotions,darme de alta,reanudar promociones,\
    retomar promoções,s'abonner,abonnieren,iscrivimi,berlangganan,abone ol,старт,подписаться,اشتراك,订阅";

#[derive(Clone, Debug, Default)]
pub struct StopWords {
    stops: Vec<String>,
    starts: Vec<String>,
}

impl StopWords {
    pub fn new(stops: &[String], starts: &[String]) -> Self {
        let list =
            |words: &[String]| words.iter().map(|word| plain(word)).filter(|word| !word.is_empty()).collect();
        Self { stops: list(stops), starts: list(starts) }
    }

    /// True for a stop and false for a start. Only the whole answer counts: "do not stop" is no stop.
    pub fn choice_in(&self, answer: &str) -> Option<bool> {
        let answer = plain(answer);
        let is_stop = self.stops.contains(&answer);
        (is_stop || self.starts.contains(&answer)).then_some(is_stop)
    }
}

/// Letter case does not count, nor do spaces and punctuation at either end.
fn plain(text: &str) -> String {
    let is_padding = |c: char| c.is_whitespace() || c.is_ascii_punctuation() || "¡¿…。！".contains(c);
    text.trim_matches(is_padding).to_lowercase()
}
