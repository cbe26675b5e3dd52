//! `BUSTIA_ROUTES`: which account's webhooks go to which namespace.

use std::collections::HashMap;

use bustia_shared::bad_setting;
use bustia_shared::namespace::Namespace;
use bustia_shared::settings::BadSetting;

pub fn parse(text: &str) -> Result<HashMap<String, Namespace>, BadSetting> {
    let mut routes = HashMap::new();
    let without_comments = text.lines().filter_map(|line| line.split('#').next());
    for route in
        without_comments.flat_map(|line| line.split(',')).map(str::trim).filter(|route| !route.is_empty())
    {
        let (account, namespace) =
            route.split_once('=').map(|(account, name)| (account.trim(), name.trim())).unwrap_or_default();
        if account.is_empty() || !account.bytes().all(|byte| byte.is_ascii_digit()) {
            bad_setting!("BUSTIA_ROUTES: {route:?} is not like ACCOUNT_ID=namespace");
        }
        let namespace: Namespace =
            namespace.parse().map_err(|cause| BadSetting(format!("BUSTIA_ROUTES: {route:?}: {cause}")))?;
        if routes.insert(account.to_owned(), namespace.clone()).is_some_and(|earlier| earlier != namespace) {
            bad_setting!("BUSTIA_ROUTES: account {account} has two namespaces");
        }
    }
    Ok(routes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routes_are_separated_by_commas_or_lines_and_a_wrong_one_is_named() {
        assert_eq!(parse("# clients, by account\r\n1=a, 2 = b\n3=a # again\n").unwrap().len(), 3);
        for (text, cause) in [
            ("a=1", "ACCOUNT_ID="),
            ("1", "ACCOUNT_ID="),
            ("1=A.b", "lower-case"),
            ("1=a,1=b", "two namespaces"),
        ] {
            assert!(parse(text).unwrap_err().0.contains(cause), "{text}");
        }
    }
}
