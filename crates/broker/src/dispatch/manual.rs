//! The manual's tables of APIs say what the broker's does.

use super::Api;
use crate::api::TABLE;

/// The first table under `heading` must have one row for each API, which begins with its `cells`.
fn check(path: &str, page: &str, heading: &str, cells: fn(&Api) -> Vec<String>) {
    let (_, section) = page.split_once(&format!("\n## {heading}\n")).expect("the page has that heading");
    let lines = section.lines().skip_while(|line| !line.starts_with('|')).take_while(|line| line.starts_with('|'));
    let mut rows: Vec<Vec<_>> =
        lines.skip(2).map(|line| line.split('|').skip(1).map(|cell| cell.trim().to_owned()).collect()).collect();
    for wanted in TABLE.iter().map(cells) {
        let at = rows.iter().position(|row| row.starts_with(&wanted));
        rows.remove(at.unwrap_or_else(|| panic!("{path} needs this under {heading:?}: | {} |", wanted.join(" | "))));
    }
    assert!(rows.is_empty(), "{path} has rows that the table of APIs lacks: {rows:?}");
}

#[test]
fn it_lists_the_versions_of_each_api() {
    check("docs/compatibility.md", include_str!("../../../../docs/compatibility.md"), "APIs", |api| {
        let versions = format!("{}-{}", api.versions.start(), api.versions.end());
        vec![api.name.to_owned(), (api.key as i16).to_string(), versions]
    });
}

#[test]
fn it_lists_the_rule_of_each_api() {
    let page = include_str!("../../../../docs/reference/acls.md");
    check("docs/reference/acls.md", page, "What each API needs", |api| {
        let needs: Vec<_> =
            api.rule.iter().map(|(operation, resource)| format!("{operation:?} {resource:?}")).collect();
        vec![api.name.to_owned(), needs.join(", ")]
    });
}
