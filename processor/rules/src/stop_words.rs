//! The words and buttons by which a customer opts out of marketing.

/// None by default.
#[derive(Clone, Debug, Default)]
pub struct StopWords(Vec<String>);

impl StopWords {
    pub fn new(words: &[String]) -> Self {
        Self(words.iter().map(|word| plain(word)).filter(|word| !word.is_empty()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Only the whole answer counts: "do not stop" is no stop.
    pub fn contains(&self, answer: &str) -> bool {
        self.0.contains(&plain(answer))
    }
}

/// Letter case does not count, nor do spaces and punctuation at either end.
fn plain(text: &str) -> String {
    let is_padding = |c: char| c.is_whitespace() || c.is_ascii_punctuation() || "¡¿…。！".contains(c);
    text.trim_matches(is_padding).to_lowercase()
}
