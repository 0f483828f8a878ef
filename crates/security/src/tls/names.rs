//! From a certificate's subject to a user's name.

use std::fmt::Write;

use anyhow::{Context, Result};
use regex::{Captures, Regex};
use x509_parser::asn1_rs::{Tag, ToDer};
use x509_parser::prelude::{AttributeTypeAndValue, X509Name};

/// RFC 2253 as Java writes it, which is how people's ACLs and rules spell it.
pub(super) fn distinguished_name(subject: &X509Name) -> String {
    let parts = subject.iter().map(|part| part.iter().map(attribute).collect::<Vec<_>>().join("+"));
    parts.collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>().join(",")
}

fn attribute(attribute: &AttributeTypeAndValue) -> String {
    let (id, value) = (attribute.attr_type().to_id_string(), attribute.attr_value());
    let keyword = match id.as_str() {
        "2.5.4.3" => Some("CN"),
        "2.5.4.6" => Some("C"),
        "2.5.4.7" => Some("L"),
        "2.5.4.8" => Some("ST"),
        "2.5.4.9" => Some("STREET"),
        "2.5.4.10" => Some("O"),
        "2.5.4.11" => Some("OU"),
        "0.9.2342.19200300.100.1.1" => Some("UID"),
        "0.9.2342.19200300.100.1.25" => Some("DC"),
        _ => None,
    };
    let text = match value.tag() {
        Tag::T61String => Some(value.data.iter().copied().map(char::from).collect()),
        Tag::BmpString => value.clone().bmpstring().ok().map(|text| text.string()),
        _ => attribute.as_str().ok().map(str::to_owned),
    };
    let mut written = format!("{}=", keyword.unwrap_or(&id));
    let Some(text) = text.filter(|_| keyword.is_some()) else {
        written.push('#');
        value.to_der_vec().unwrap_or_default().iter().for_each(|byte| _ = write!(written, "{byte:02x}"));
        return written;
    };
    let inner = text.len() - text.trim_start_matches([' ', '\r']).len()..text.trim_end_matches([' ', '\r']).len();
    for (at, character) in text.char_indices() {
        match character {
            '\0' => written.push_str("\\00"),
            _ if ",=+<>#;\"\\".contains(character) || !inner.contains(&at) => written.extend(['\\', character]),
            _ => written.push(character),
        }
    }
    written
}

/// `ssl.principal.mapping.rules`. The first rule that matches the whole name applies.
pub(super) struct Rules(Vec<Rule>);

enum Rule {
    Default,
    Replace { pattern: Regex, replacement: String, case: fn(&str) -> String },
}

impl Rules {
    pub fn parse(text: Option<&str>) -> Result<Self> {
        let Some(mut rest) = text else { return Ok(Self(vec![Rule::Default])) };
        let syntax = Regex::new(r"^\s*(?:DEFAULT|RULE:((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?))\s*(?:,\s*|$)")?;
        let special = Regex::new(r"\\(.)|\$([0-9])|\$\{\w+\}|\$")?;
        let mut rules = Vec::new();
        while !rest.is_empty() {
            let place = || format!("rule {} of ssl.principal.mapping.rules", rules.len() + 1);
            let found = syntax.captures(rest);
            let found =
                found.with_context(|| format!("{} is not DEFAULT or RULE:pattern/replacement/[LU]", place()))?;
            rest = &rest[found[0].len()..];
            let Some(pattern) = found.get(1) else {
                rules.push(Rule::Default);
                continue;
            };
            let pattern = Regex::new(&format!("^(?:{})$", pattern.as_str())).with_context(place)?;
            // From Java's replacements to this library's, where `$1x` would be a group named `1x`.
            let replacement = special.replace_all(&found[2], |part: &Captures| match (part.get(1), part.get(2)) {
                (Some(escaped), _) => escaped.as_str().replace('$', "$$"),
                (_, Some(group)) if group.as_str().parse().is_ok_and(|at: usize| at < pattern.captures_len()) => {
                    format!("${{{}}}", group.as_str())
                }
                _ if part[0].starts_with("${") => part[0].to_owned(),
                _ => format!("${}", &part[0]),
            });
            let case = match &found[3] {
                "L" => str::to_lowercase,
                "U" => str::to_uppercase,
                _ => str::to_owned,
            };
            rules.push(Rule::Replace { replacement: replacement.into_owned(), pattern, case });
        }
        Ok(Self(rules))
    }

    pub fn apply(&self, name: &str) -> Option<String> {
        self.0.iter().find_map(|rule| match rule {
            Rule::Default => Some(name.to_owned()),
            Rule::Replace { pattern, replacement, case } => {
                pattern.is_match(name).then(|| case(&pattern.replace(name, replacement)))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Rules;

    #[test]
    fn the_first_rule_that_matches_names_the_user() {
        let rules =
            r"RULE:^CN=(.*?),OU=Service.*$/$1/L , RULE:CN=(.*),OU=a\/b,O=(.*)/$1x@$2$3\$/U,RULE:^O=(.*)$/$1/, DEFAULT";
        let rules = Rules::parse(Some(rules)).unwrap();
        assert_eq!(rules.apply("CN=Billing,OU=Services,O=Shop").unwrap(), "billing");
        assert_eq!(rules.apply("CN=joe,OU=a/b,O=shop").unwrap(), "JOEX@SHOP$3$");
        assert_eq!(rules.apply("O=Shop").unwrap(), "Shop");
        assert_eq!(rules.apply("L=x,CN=joe,OU=a/b,O=shop").unwrap(), "L=x,CN=joe,OU=a/b,O=shop");
        assert_eq!(Rules::parse(Some("RULE:^CN=a$/b/")).unwrap().apply("CN=c"), None);
    }

    #[test]
    fn a_malformed_rule_is_named() {
        for rules in ["DEFAULT,RULE:a/b", "DEFAULT, RULE:(/b/", "DEFAULT,default"] {
            assert!(Rules::parse(Some(rules)).err().unwrap().to_string().starts_with("rule 2 of"), "{rules}");
        }
    }
}
