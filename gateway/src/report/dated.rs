//! When a webhook says that it happened. It only decides what raises an alarm, so the body is searched, not parsed.

use chrono::{DateTime, Utc};
use memchr::memmem;

pub fn of(body: &[u8]) -> Option<DateTime<Utc>> {
    after(body, b"\"timestamp\"").or_else(|| after(body, b"\"time\""))
}

fn after(body: &[u8], name: &[u8]) -> Option<DateTime<Utc>> {
    let rest = body.get(memmem::find(body, name)? + name.len()..)?;
    let value = rest.iter().skip_while(|byte| b": \"".contains(byte));
    let digits = value.take_while(|byte| byte.is_ascii_digit()).take(10).map(|digit| i64::from(digit - b'0'));
    DateTime::from_timestamp(digits.reduce(|seconds, digit| seconds * 10 + digit)?, 0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_items_time_counts_before_the_entrys() {
        let seconds = |body: &str| super::of(body.as_bytes()).map(|at| at.timestamp());
        assert_eq!(seconds(r#"{"time":5,"timestamp": "1700000000"}"#), Some(1_700_000_000));
        assert_eq!(seconds(r#"{"time":1700000000123}"#), Some(1_700_000_000));
        assert_eq!(seconds(r#"{"timestamp":null}"#), None);
    }
}
