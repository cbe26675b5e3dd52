//! Tells a refusal of the data, which makes a dead letter, from an outage, which never does.

use diesel::result::Error;

/// The SQLSTATE and the server's words, if the data is to blame. The words may quote it: never log them.
pub fn refusal_of_data(error: &anyhow::Error) -> Option<(String, &str)> {
    let (code, message) = sqlstate(error)?;
    // Data exception, constraint, a value past a limit, or a trigger's plain RAISE.
    let blames_data = ["22", "23", "54", "P0001"].iter().any(|class| code.starts_with(class));
    blames_data.then_some((code, message))
}

pub fn is_deadlock(error: &anyhow::Error) -> bool {
    sqlstate(error).is_some_and(|(code, _)| code == "40P01")
}

fn sqlstate(error: &anyhow::Error) -> Option<(String, &str)> {
    let Error::DatabaseError(_, details) = error.downcast_ref()? else { return None };
    Some((details.sqlstate()?.to_string(), details.message()))
}
