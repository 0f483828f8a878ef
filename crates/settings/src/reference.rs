//! Writes `docs/settings.md` from the table, and fails when the page is stale.

use std::path::Path;

use crate::alter::{MAX_CONFIGS, MAX_NAME_BYTES};
use crate::checks::UNAVAILABLE;
use crate::file::MAX_FILE_BYTES;
use crate::listeners::MAX_LISTENERS;
use crate::table::{ACTED_ON, IGNORED, INERT, Row};
use crate::value::{Kind, MAX_VALUE_BYTES, Valid};
use crate::{Resource, keys};

const REGENERATE: &str = "KOHORT_UPDATE_DOCS=1 cargo test -p kohort-settings reference";

fn page() -> String {
    let sections = [
        (keys::NODE_ID.index, "Node"),
        (keys::LISTENERS.index, "Network"),
        (keys::LOG_DIRS.index, "Storage"),
        (keys::LOG_CLEANUP_POLICY.index, "Topic configs"),
        (keys::OFFSETS_TOPIC_NUM_PARTITIONS.index, "Groups and offsets"),
        (keys::KOHORT_FSYNC.index, "Kohort's own"),
    ];
    let mut tables = String::new();
    for (index, row) in ACTED_ON.iter().enumerate() {
        if let Some((_, title)) = sections.iter().find(|(first, _)| *first == index) {
            tables += &format!("\n### {title}\n\n| Setting | Default | Allowed | Meaning |\n|---|---|---|---|\n");
        }
        tables += &line(row);
    }
    let refused = |name: &&str| UNAVAILABLE.iter().any(|(unavailable, _)| unavailable == name);
    let inert = |resource| names(INERT.iter().filter_map(|row| row.name_on(resource)).filter(|name| !refused(name)));
    [
        ("regenerate", REGENERATE.to_owned()),
        ("tables", tables.trim().to_owned()),
        ("unavailable", names(UNAVAILABLE.iter().map(|(name, _)| *name))),
        ("inert_topic", inert(Resource::Topic)),
        ("inert_group", inert(Resource::Group)),
        ("inert_broker", inert(Resource::Broker)),
        ("ignored", names(IGNORED.iter().copied())),
        ("file_bytes", MAX_FILE_BYTES.to_string()),
        ("value_bytes", MAX_VALUE_BYTES.to_string()),
        ("listeners", MAX_LISTENERS.to_string()),
        ("configs", MAX_CONFIGS.to_string()),
        ("name_bytes", MAX_NAME_BYTES.to_string()),
    ]
    .iter()
    .fold(include_str!("reference.md").to_owned(), |page, (slot, text)| page.replace(&format!("{{{slot}}}"), text))
}

fn line(row: &Row) -> String {
    let live = if row.dynamic { " †" } else { "" };
    let names = [
        row.on_broker.then(|| format!("`{}`{live}", row.name)),
        row.topic_name.map(|name| format!("topic: `{name}`")),
        row.group_name.map(|name| format!("group: `{name}`")),
    ];
    let default = match (row.default, row.fallback) {
        (_, Some((synonym, _))) => format!("from `{synonym}`"),
        (None | Some(""), _) => "none".to_owned(),
        (Some(text), _) => format!("`{}`", text.replace(',', "`, `")),
    };
    let allowed = match (row.kind, row.valid) {
        (Kind::Short | Kind::Int | Kind::Long, Valid::Range(min, i64::MAX)) => format!("{min} or more"),
        (Kind::Short | Kind::Int | Kind::Long, Valid::Range(min, max)) => format!("{min} to {max}"),
        (Kind::List, Valid::Any) => "a list".to_owned(),
        _ => row.allowed(),
    };
    let names: Vec<_> = names.into_iter().flatten().collect();
    format!("| {} | {default} | {allowed} | {} |\n", names.join("<br>"), row.documentation())
}

fn names<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    names.sort();
    names.join(", ")
}

#[test]
fn the_page_matches_the_table() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/settings.md");
    if std::env::var_os("KOHORT_UPDATE_DOCS").is_some() {
        std::fs::write(&path, page()).unwrap();
    }
    let saved = std::fs::read_to_string(&path).unwrap_or_default();
    assert!(saved.lines().eq(page().lines()), "docs/settings.md is stale. Run: {REGENERATE}");
}
