//! The words of a search. Each is taken literally, in any letter case.

const MOST_CHARS: usize = 200;

/// As regular expressions, since PostgreSQL's own folding of case depends on how the database was made.
#[derive(Clone, Default)]
pub struct Words(Vec<String>);

impl Words {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.chars().count() > MOST_CHARS {
            return Err(format!("it takes at most {MOST_CHARS} characters"));
        }
        let mut words: Vec<_> = text.split_whitespace().collect();
        words.sort_by_key(|word| std::cmp::Reverse(word.len()));
        Ok(Self(words.into_iter().map(|word| word.chars().map(any_case).collect()).collect()))
    }

    /// The longest word comes first, since it is the likeliest to be rare.
    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

fn any_case(letter: char) -> String {
    // A form of several letters, as SS for ß, would match each of them alone.
    let forms = [letter.to_lowercase().collect::<String>(), letter.to_uppercase().collect()];
    let others: String =
        forms.into_iter().filter(|form| form.chars().count() == 1 && !form.starts_with(letter)).collect();
    match letter {
        'σ' | 'ς' | 'Σ' => "[σςΣ]".into(),
        // PostgreSQL cannot hold NUL, so ingest stores this in its place.
        '\0' => char::REPLACEMENT_CHARACTER.into(),
        _ if letter.is_ascii_punctuation() => format!("\\{letter}"),
        _ if others.is_empty() => letter.into(),
        _ => format!("[{letter}{others}]"),
    }
}

#[cfg(test)]
mod tests {
    use super::Words;

    #[test]
    fn letters_match_in_either_case_and_signs_match_themselves() {
        let words = Words::parse(" 5% Ñß.* ").unwrap();
        assert_eq!(words.patterns().collect::<Vec<_>>(), [r"[Ññ]ß\.\*", r"5\%"]);
    }
}
