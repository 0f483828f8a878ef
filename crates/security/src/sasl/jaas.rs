//! JAAS: the options of a login module, from `sasl.jaas.config` or from a file of sections.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::UTF_8;
use regex::Regex;

use super::Mechanism;
use crate::Config;

/// Java's own name for it, as in `KAFKA_OPTS`.
const FILE: &str = "java.security.auth.login.config";

/// Names keep their letter case, since a user's name may be part of one.
pub(super) type Options = BTreeMap<String, String>;

struct Module {
    class: String,
    options: Options,
}

/// The options for `mechanism`: from the setting, or else from the first of `sections` that the file has.
pub(super) fn options(config: &Config, mechanism: Mechanism, sections: &[&str]) -> Result<Options> {
    let modules = if let Some(text) = config.get("sasl.jaas.config") {
        Tokens::of(text).modules(None).context("cannot read sasl.jaas.config")?
    } else if let Some(bytes) = config.file(FILE)? {
        let mut found = Tokens::of(&UTF_8.decode(&bytes).0).sections().context("cannot read the JAAS file")?;
        let modules = sections.iter().find_map(|name| found.remove(&name.to_ascii_lowercase()));
        modules.with_context(|| format!("the JAAS file has no section {}", sections.join(" or ")))?
    } else {
        Vec::new()
    };
    let class = match mechanism {
        Mechanism::Plain => "PlainLoginModule",
        Mechanism::Scram(_) => "ScramLoginModule",
        Mechanism::OAuthBearer => "OAuthBearerLoginModule",
    };
    // Java's client takes a name and password from either module.
    let is_only = modules.len() == 1;
    let own = modules.into_iter().filter(|module| is_only || module.class.ends_with(class));
    let options: Options = own.rev().flat_map(|module| module.options).collect();
    let has_placeholder = options.values().any(|value| is_placeholder(value));
    ensure!(!has_placeholder, "a JAAS option is a ${{placeholder}}, and Kohort fills in none");
    Ok(options)
}

/// Taken as it stands, one would be a password that anyone can guess.
pub(super) fn is_placeholder(value: &str) -> bool {
    value.starts_with("${") && value.ends_with('}')
}

struct Token {
    text: String,
    /// One of `={};`, or a quote that is never closed.
    is_mark: bool,
    line: usize,
}

/// In reverse. No message quotes one, since any may be a password.
struct Tokens(Vec<Token>);

impl Tokens {
    fn of(text: &str) -> Self {
        let token = r#"(?s)//[^\n]*|/\*.*?\*/|"((?:\\.|[^"\\\n])*)"|'((?:\\.|[^'\\\n])*)'|([^\s={};"']+)|([={};"'])"#;
        let [token, escape] = [token, r"(?s)\\(.)"].map(|pattern| Regex::new(pattern).expect("it is constant"));
        let (mut line, mut counted) = (1, 0);
        let tokens = token.captures_iter(text).filter_map(|found| {
            let (group, part) = found.iter().enumerate().skip(1).find_map(|(group, part)| Some((group, part?)))?;
            line += text[counted..part.start()].matches('\n').count();
            counted = part.start();
            let text = escape.replace_all(part.as_str(), |escaped: &regex::Captures| match &escaped[1] {
                "n" => "\n".to_owned(),
                "r" => "\r".to_owned(),
                "t" => "\t".to_owned(),
                other => other.to_owned(),
            });
            Some(Token { text: text.into_owned(), is_mark: group == 4, line })
        });
        Self(tokens.collect::<Vec<_>>().into_iter().rev().collect())
    }

    fn take(&mut self, mark: &str) -> bool {
        self.0.pop_if(|token| token.is_mark && token.text == mark).is_some()
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        match self.0.last() {
            Some(token) => bail!("line {} needs {what}", token.line),
            None => bail!("it ends where it needs {what}"),
        }
    }

    fn word(&mut self, what: &str) -> Result<String> {
        self.0.pop_if(|token| !token.is_mark).map_or_else(|| self.expected(what), |token| Ok(token.text))
    }

    fn sections(mut self) -> Result<BTreeMap<String, Vec<Module>>> {
        let mut sections = BTreeMap::new();
        while !self.0.is_empty() {
            let name = self.word("a section's name")?.to_ascii_lowercase();
            if !self.take("{") {
                return self.expected("{ after the section's name");
            }
            ensure!(sections.insert(name, self.modules(Some("}"))?).is_none(), "two sections have one name");
            self.take(";");
        }
        Ok(sections)
    }

    fn modules(&mut self, end: Option<&str>) -> Result<Vec<Module>> {
        let mut modules = Vec::new();
        while !end.map_or(self.0.is_empty(), |end| self.take(end)) {
            let mut module = Module { class: self.word("a login module's class")?, options: Options::new() };
            let is_flag = |token: &mut Token| {
                ["required", "requisite", "sufficient", "optional"].contains(&&*token.text.to_ascii_lowercase())
            };
            if self.0.pop_if(is_flag).is_none() {
                return self.expected("`required` after the login module's class");
            }
            while !self.take(";") {
                let name = self.word("name=\"value\", or ; after the last option")?;
                if !self.take("=") {
                    return self.expected("= after an option's name, or ; after the last option");
                }
                module.options.insert(name, self.word("an option's value, in matching quotes")?);
            }
            modules.push(module);
        }
        Ok(modules)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_as_java_reads_it() {
        let text = "// users\r\nKafkaServer {\r\n a.PlainLoginModule REQUIRED /* all\r\n of them */\r\n\
                    user_Joe=\"a\\\"b;//c\" user_ann = 'x y' user_bob=bare\r\n;\r\n b.ScramLoginModule optional; };\r\n\
                    Client { c required; };";
        let sections = Tokens::of(text).sections().unwrap();
        assert!(sections.keys().eq(["client", "kafkaserver"]));
        let [plain, scram] = &sections["kafkaserver"][..] else { panic!() };
        let users: Vec<_> = plain.options.iter().map(|(name, value)| (&**name, &**value)).collect();
        assert_eq!(users, [("user_Joe", "a\"b;//c"), ("user_ann", "x y"), ("user_bob", "bare")]);
        assert_eq!((&*scram.class, scram.options.len()), ("b.ScramLoginModule", 0));
    }

    #[test]
    fn a_mistake_is_placed_and_never_quoted() {
        for (text, said) in [
            ("M required a=\"hush\"", "it ends where it needs name="),
            ("M required\na=\"hush;", "line 2 needs an option's value"),
            ("M required a=hush hush;", "line 1 needs = after"),
            ("M a=\"hush\";", "line 1 needs `required`"),
        ] {
            let error = Tokens::of(text).modules(None).err().unwrap().to_string();
            assert!(error.starts_with(said) && !error.contains("hush"), "{error}");
        }
    }
}
