//! A template's definition, and its text with the values of one send filled in.

use serde_json::Value;

use crate::json::Lenient;

pub struct Template {
    pub name: String,
    pub language: String,
    pub is_marketing: bool,
    pub is_authentication: bool,
    /// The header, the body and the footer, each with its name in lower case, as a send has it.
    parts: Vec<(String, String)>,
}

impl Template {
    pub fn read(json: &Value) -> Option<Self> {
        let part = |json: &Value| Some((json.text("type")?.to_lowercase(), json.text("text")?));
        Some(Self {
            name: json.text("name")?,
            language: json.text("language")?,
            is_marketing: json.at("category") == "MARKETING",
            is_authentication: json.at("category") == "AUTHENTICATION",
            parts: json.list("components").iter().filter_map(part).collect(),
        })
    }

    pub fn is_named_by(&self, content: &Value) -> bool {
        let named = content.at("template");
        named.at("name") == self.name.as_str() && named.at("language").at("code") == self.language.as_str()
    }

    pub fn text_for(&self, content: &Value) -> Option<String> {
        let filled = |(name, text): &(String, String)| {
            let is_its =
                |given: &&Value| given.text("type").is_some_and(|kind| kind.eq_ignore_ascii_case(name));
            let given = content.at("template").list("components").iter().find(is_its);
            fill(text, given.map_or(&[], |given| given.list("parameters")))
        };
        Some(self.parts.iter().map(filled).collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty())
    }
}

/// A notice that a template is now in another category.
pub struct Recategorised<'a> {
    name: &'a str,
    language: &'a str,
    pub is_marketing: bool,
}

impl<'a> Recategorised<'a> {
    /// None for one with `correct_category`, which only says what Meta is going to do.
    pub fn read(notice: &'a Value) -> Option<Self> {
        let category =
            notice.at("new_category").as_str().filter(|_| notice.at("correct_category").is_null())?;
        Some(Self {
            name: notice.at("message_template_name").as_str()?,
            language: notice.at("message_template_language").as_str()?,
            is_marketing: category == "MARKETING",
        })
    }

    /// A notice may write `en-US` where a send has `en_US`.
    pub fn is_about(&self, content: &Value) -> bool {
        let named = content.at("template");
        named.at("name") == self.name
            && named.at("language").at("code") == self.language.replace('-', "_").as_str()
    }
}

/// In one pass, so that a value which looks like a placeholder stays as it is.
fn fill(mut text: &str, parameters: &[Value]) -> String {
    let mut filled = String::new();
    while let Some((before, rest)) = text.split_once("{{")
        && let Some((name, after)) = rest.split_once("}}")
    {
        filled += before;
        filled += &value_of(name.trim(), parameters).unwrap_or_else(|| format!("{{{{{name}}}}}"));
        text = after;
    }
    filled + text
}

fn value_of(name: &str, parameters: &[Value]) -> Option<String> {
    let parameter = match name.parse::<usize>() {
        Ok(position) => parameters.get(position.checked_sub(1)?),
        Err(_) => parameters.iter().find(|parameter| parameter.at("parameter_name") == name),
    }?;
    parameter.text("text").or_else(|| parameter.at(&parameter.text("type")?).text("fallback_value"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_part_takes_its_own_values_by_position_or_by_name() {
        let parts = json!([{"type": "HEADER", "text": "Order {{order}}"}, {"type": "BODY", "text": "{{1}} costs {{2}}, {{3}}"}, {"type": "BUTTONS"}]);
        let template = Template::read(&json!({"name": "n", "language": "en", "components": parts})).unwrap();
        let price = json!({"type": "currency", "currency": {"fallback_value": "€9"}});
        let content = json!({"template": {"components": [
            {"type": "body", "parameters": [{"type": "text", "text": "{{2}}"}, price]},
            {"type": "header", "parameters": [{"type": "text", "parameter_name": "order", "text": "A7"}]},
        ]}});
        assert_eq!(template.text_for(&content).unwrap(), "Order A7\n{{2}} costs €9, {{3}}");
    }
}
