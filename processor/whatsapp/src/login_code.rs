//! Masks the code in an authentication template, which only Meta and the recipient may see.

use serde_json::Value;

use crate::json::Lenient;

const MASK: &str = "******";

/// For when the template's category is not known. Meta has the code given twice: as the body's only value, and as a
/// button's.
pub fn seems_to_be_in(content: &Value) -> bool {
    let values_of = |kind: &str| -> Vec<String> {
        let components = content.at("template").list("components").iter();
        let of_kind =
            components.filter(|part| part.text("type").is_some_and(|own| own.eq_ignore_ascii_case(kind)));
        let parameters = of_kind.flat_map(|part| part.list("parameters"));
        parameters
            .filter_map(|parameter| parameter.text("text").or_else(|| parameter.text("coupon_code")))
            .collect()
    };
    matches!(values_of("body").as_slice(), [code] if values_of("button").contains(code))
}

pub fn masked(content: &Value) -> Value {
    let mut masked = content.clone();
    let components =
        masked.pointer_mut("/template/components").and_then(Value::as_array_mut).into_iter().flatten();
    let parameters = components.filter_map(|part| part.get_mut("parameters")?.as_array_mut()).flatten();
    for (name, value) in parameters.filter_map(Value::as_object_mut).flatten() {
        if !["type", "parameter_name"].contains(&name.as_str()) {
            *value = MASK.into();
        }
    }
    masked
}

#[cfg(test)]
mod tests {
    use bustia_rules::message::Direction;
    use serde_json::json;

    #[test]
    fn the_echo_of_another_tools_code_is_masked() {
        let part = |kind| json!({"type": kind, "parameters": [{"type": "text", "text": "739140"}]});
        let template = json!({"name": "code", "components": [part("body"), part("button")]});
        let echo = json!({"id": "wamid.a", "message": {"type": "template", "template": template}});
        let payload = crate::content::read(&echo, Direction::Outbound, false).payload;
        assert!(payload.contains(super::MASK) && !payload.contains("739140"), "{payload}");
    }
}
