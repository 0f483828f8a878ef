//! The images' variables for stores, passwords and users, as Kafka's settings.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::UTF_8;

use super::Container;
use crate::keys::{CONTROLLER_LISTENER_NAMES, INTER_BROKER_LISTENER_NAME, LISTENER_SECURITY_PROTOCOL_MAP, LISTENERS};
use crate::sources::Assignment;
use crate::value::{MAX_VALUE_BYTES, items};
use crate::{Origin, Problem};

const SECRETS_DIR: &str = "etc/kafka/secrets";
const BITNAMI_CERTIFICATE_DIRS: [&str; 2] = ["opt/bitnami/kafka/config/certs", "bitnami/kafka/config/certs"];
const PLAIN_MODULE: &str = "org.apache.kafka.common.security.plain.PlainLoginModule required";

impl Container<'_> {
    pub(super) fn secrets(&mut self) -> Result<(), Problem> {
        let dir = self.root.join(SECRETS_DIR);
        let has_tls = !self.listeners_with("SSL").is_empty();
        for store in ["keystore", "truststore"] {
            if let Some(Assignment { value, origin, .. }) = self.take(&format!("ssl.{store}.filename")) {
                self.set(&format!("ssl.{store}.location"), under(&dir, &value).to_string_lossy(), &origin);
            }
        }
        for owner in ["keystore", "truststore", "key"] {
            let credentials = self.take(&format!("ssl.{owner}.credentials"));
            // Files share variables among nodes, and a node without TLS need not have the secrets.
            if let Some(Assignment { value, origin, .. }) = credentials.filter(|_| has_tls) {
                // The value is not shown, since people put the password itself there.
                let shown = format!("the file in {dir:?} that this should name, with the password in it");
                let password = read(&under(&dir, &value), &shown, &origin)?;
                self.set(&format!("ssl.{owner}.password"), password.trim_end_matches(['\r', '\n']), &origin);
            }
        }
        self.bitnami_stores(has_tls)?;
        self.bitnami_users()
    }

    fn bitnami_stores(&mut self, has_tls: bool) -> Result<(), Problem> {
        let [kind, client_auth, password, truststore] =
            ["tls.type", "tls.client.auth", "certificate.password", "tls.truststore.file"].map(|name| self.take(name));
        for listener in self.endpoints(LISTENERS) {
            let name = listener.name.to_ascii_lowercase();
            if let Some(own) = self.take(&format!("tls.{}.client.auth", name.replace('_', "."))) {
                self.set(&format!("listener.name.{name}.ssl.client.auth"), own.value, &own.origin);
            }
        }
        // It holds for stores from anywhere, and not only for those below.
        if let Some(given) = &client_auth {
            self.default("ssl.client.auth", &given.value);
        }
        let is_pem = kind.is_some_and(|kind| kind.value.eq_ignore_ascii_case("PEM"));
        let extension = if is_pem { "pem" } else { "jks" };
        let keystore = format!("kafka.keystore.{extension}");
        let mut dirs = BITNAMI_CERTIFICATE_DIRS.iter().map(|dir| self.root.join(dir));
        let Some(dir) = dirs.find(|dir| has_tls && dir.join(&keystore).exists()) else { return Ok(()) };
        let truststore = truststore
            .map_or_else(|| dir.join(format!("kafka.truststore.{extension}")), |file| under(self.root, &file.value));
        if client_auth.is_none() {
            self.default("ssl.client.auth", "required");
        }
        self.default("ssl.keystore.type", extension.to_ascii_uppercase());
        self.default("ssl.truststore.type", extension.to_ascii_uppercase());
        self.default("ssl.truststore.location", truststore.to_string_lossy());
        if is_pem {
            for (name, file) in
                [("ssl.keystore.certificate.chain", &*keystore), ("ssl.keystore.key", "kafka.keystore.key")]
            {
                let path = dir.join(file);
                let origin = Origin::File { path: path.as_path().into(), line: None };
                self.default(name, read(&path, &format!("{path:?}"), &origin)?);
            }
        } else {
            self.default("ssl.keystore.location", dir.join(keystore).to_string_lossy());
        }
        if let Some(password) = password {
            let owners: &[_] = if is_pem { &["key"] } else { &["key", "keystore", "truststore"] };
            owners.iter().for_each(|owner| self.default(&format!("ssl.{owner}.password"), &password.value));
        }
        Ok(())
    }

    /// Bitnami's default users are left out, since their password is public.
    fn bitnami_users(&mut self) -> Result<(), Problem> {
        let clients = self.users("client.users", "client.passwords")?;
        let brokers = self.users("inter.broker.user", "inter.broker.password")?;
        let controllers = self.users("controller.user", "controller.password")?;
        let is_named = |key, name: &str| {
            items(&self.value(key).unwrap_or_default()).any(|listed| listed.eq_ignore_ascii_case(name))
        };
        let mut configs = Vec::new();
        for name in self.listeners_with("SASL") {
            let (own, others) = match () {
                () if is_named(CONTROLLER_LISTENER_NAMES.name(), &name) => (&controllers[..], &[][..]),
                () if is_named(INTER_BROKER_LISTENER_NAME.name(), &name) => (&brokers[..], &clients[..]),
                () => (&[][..], &clients[..]),
            };
            let login = own.first().map(|(user, password)| format!(" username={user:?} password={password:?}"));
            let users = own.iter().chain(others).map(|(user, password)| format!(" user_{user}={password:?}"));
            let options: String = login.into_iter().chain(users).collect();
            if !options.is_empty() {
                configs.push((name.to_ascii_lowercase(), format!("{PLAIN_MODULE}{options};")));
            }
        }
        if !configs.is_empty() {
            self.default("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512");
            let enabled = self.value("sasl.enabled.mechanisms").unwrap_or_default().to_ascii_uppercase();
            let users: BTreeMap<_, _> = controllers.into_iter().chain(brokers).chain(clients).collect();
            let credentials = items(&enabled).filter(|name| name.starts_with("SCRAM")).flat_map(|mechanism| {
                users.iter().map(move |(user, password)| format!("{mechanism}=[name={user},password=\"{password}\"]"))
            });
            self.default("kohort.add.scram", credentials.collect::<Vec<_>>().join(","));
        }
        for (name, config) in configs {
            self.default(&format!("listener.name.{name}.plain.sasl.jaas.config"), config);
        }
        Ok(())
    }

    fn users(&mut self, names: &str, passwords: &str) -> Result<Vec<(String, String)>, Problem> {
        let (names, passwords) = (self.take(names), self.take(passwords));
        let list = |given: &Option<Assignment>| {
            let items = given.iter().flat_map(|given| given.value.split([',', ';', ' ']));
            items.filter(|item| !item.is_empty()).map(str::to_owned).collect::<Vec<_>>()
        };
        let (mut users, secrets) = (list(&names), list(&passwords));
        if users.is_empty() && secrets.len() == 1 {
            users.push("user".to_owned());
        }
        match passwords.or(names) {
            Some(given) if users.len() != secrets.len() => {
                let message = format!("There are {} users and {} passwords", users.len(), secrets.len());
                Err(Problem::new(&given.origin, message))
            }
            _ => Ok(users.into_iter().zip(secrets).collect()),
        }
    }

    /// The names of the listeners whose protocol has `layer` in its name. A broker's controller listener is among them.
    fn listeners_with(&self, layer: &str) -> Vec<String> {
        let map = self.value(LISTENER_SECURITY_PROTOCOL_MAP.name()).unwrap_or_default().to_ascii_uppercase();
        let controllers = self.value(CONTROLLER_LISTENER_NAMES.name()).unwrap_or_default().to_ascii_uppercase();
        let has_layer = |name: &String| {
            let mut pairs = items(&map).filter_map(|item| item.split_once(':'));
            pairs
                .find(|(listed, _)| listed.trim() == name)
                .map_or(name.as_str(), |(_, protocol)| protocol)
                .contains(layer)
        };
        let bound = self.endpoints(LISTENERS).into_iter().map(|own| own.name);
        bound.chain(items(&controllers).map(str::to_owned)).filter(has_layer).collect()
    }
}

/// The images put the two together as text, so even an absolute `name` is in `dir`.
fn under(dir: &Path, name: &str) -> std::path::PathBuf {
    dir.join(name.trim_start_matches('/'))
}

fn read(path: &Path, shown: &str, origin: &Origin) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    let why = match File::open(path).and_then(|file| file.take(MAX_VALUE_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Ok(size) if size <= MAX_VALUE_BYTES => return Ok(UTF_8.decode(&bytes).0.into_owned()),
        Ok(_) => format!("it is over the limit of {MAX_VALUE_BYTES} bytes"),
        Err(error) => error.to_string(),
    };
    Err(Problem::new(origin, format!("Cannot read {shown}: {why}")))
}
