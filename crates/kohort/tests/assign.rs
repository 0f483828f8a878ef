//! `kohort assign`, through the binary.

use std::io::Read;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

fn command(flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kohort"));
    command.arg("assign").args(flags.split(' '));
    command
}

fn text(flags: &str) -> String {
    let output = command(flags).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn assignors(flags: &str) -> Value {
    serde_json::from_str::<Value>(&text(&format!("{flags} --json"))).unwrap()["assignors"].take()
}

#[test]
fn the_manuals_examples_are_what_it_prints() {
    let examples: Vec<_> =
        include_str!("../../../docs/reference/command-line.md").split("$ kohort assign ").skip(1).collect();
    assert!(examples.len() >= 3);
    for example in examples {
        let (flags, shown) = example.split_once("```").unwrap().0.split_once('\n').unwrap();
        assert_eq!(text(flags), shown, "{flags}");
    }
}

#[test]
fn range_piles_the_remainders_on_the_first_member() {
    let plans = assignors("--topic a:10 --topic b:10 --members 3");
    assert_eq!(plans["range"]["members"]["member-1"], json!({"a": [0, 1, 2, 3], "b": [0, 1, 2, 3]}));
    assert_eq!(["uniform", "range", "roundrobin"].map(|name| &plans[name]["unevenness"]), [1, 2, 1]);
    assert_eq!(plans["range"].get("after"), None);
}

#[test]
fn members_get_only_what_they_subscribe_to() {
    let plans =
        assignors("--topic a:1 --topic b:2 --topic c:3 --topic d:4 --member x:a --member y:b,a,a --member z:a,b,c");
    assert_eq!(
        plans["roundrobin"]["members"],
        json!({"x": {"a": [0]}, "y": {"b": [0]}, "z": {"b": [1], "c": [0, 1, 2]}})
    );
    assert_eq!(plans["uniform"]["members"], json!({"x": {"a": [0]}, "y": {"b": [0, 1]}, "z": {"c": [0, 1, 2]}}));
    assert_eq!(plans["range"]["unassigned"], 4);
}

#[test]
fn members_and_topics_go_by_name_whatever_the_order_of_the_flags() {
    let plans = assignors("--topic b:1 --topic a:1 --member m2 --member m10");
    assert_eq!(plans["roundrobin"]["members"], json!({"m10": {"a": [0]}, "m2": {"b": [0]}}));
    assert_eq!(assignors("--topic a:10 --members 10")["range"]["members"]["member-02"], json!({"a": [1]}));
}

#[test]
fn uniform_moves_the_least() {
    let moved = |flags| ["uniform", "range"].map(|name| assignors(flags)[name]["after"]["moved"].take());
    assert_eq!(moved("--topic a:12 --members 3 --join new"), [3, 6]);
    assert_eq!(moved("--topic a:12 --members 4 --leave member-1"), [3, 6]);
}

#[test]
fn a_partition_without_an_owner_on_one_side_has_not_moved() {
    let flags = "--topic a:2 --topic b:3 --member x:a --join y:b --leave x";
    let after = assignors(flags)["uniform"]["after"].take();
    assert_eq!([&after["moved"], &after["unassigned"]], [0, 2]);
    assert_eq!(after["members"], json!({"y": {"b": [0, 1, 2]}}));
    assert!(text(flags).contains("After y joins and x leaves"));
    assert!(text("--topic a:2 --member x --leave x").contains("\nUNASSIGNED   2 "));
}

#[test]
fn a_large_table_is_cut_unless_it_is_wanted_whole() {
    let flags = "--topic a:20000 --members 100 --leave member-050";
    let (cut, full) = (text(flags), text(&format!("{flags} --full")));
    assert!(cut.lines().count() < 150 && cut.lines().all(|line| line.len() <= 120), "{cut}");
    assert!(["member-050  ", "member-100", "... 39 more", "--full"].iter().all(|part| cut.contains(part)), "{cut}");
    assert!(full.contains("member-030") && !full.contains("..."));
}

#[test]
fn names_stay_text_and_columns_stay_aligned() {
    let table = text("--topic a:3 --member \u{1b}[2J\n --member 日本語 --join \u{202e}x --assignor Range");
    assert!(!table.contains(['\u{1b}', '\u{202e}']) && !table.contains("uniform"), "{table}");
    assert!(table.contains("\n\\u{1b}[2J    2  a:0-1\n日本語       1  a:2\n"), "{table}");
}

#[test]
fn bad_input_is_named() {
    for (flags, message) in [
        ("--members 3", "--topic"),
        ("--topic a:1", "--members"),
        ("--topic a --members 1", "NAME:PARTITIONS"),
        ("--topic a:0 --members 1", "number of partitions"),
        ("--topic a:99999999999 --members 1", "number of partitions"),
        ("--topic a\u{1b}:1 --members 1", "other than ASCII letters"),
        ("--topic a:1 --topic a:2 --members 1", "given twice"),
        ("--topic a:1000000 --topic b:1 --members 1", "at most 1000000 partitions"),
        ("--topic a:1 --members 0", "at least one member"),
        ("--topic a:1 --members 100000 --join x", "at most 100000 members"),
        ("--topic a:1 --members 18446744073709551615 --join x", "at most 100000 members"),
        ("--topic a:1 --member x:b", "no --topic is named \"b\""),
        ("--topic a:1 --member :a", "1 to 255 bytes"),
        ("--topic a:1 --members 1 --join member-1", "already has a member"),
        ("--topic a:1 --members 10 --leave member-1", "its first is \"member-01\""),
        ("--topic a:1 --members 1 --join x --leave x", "both join and leave"),
        ("--topic a:1 --members 1 --assignor sticky", "uniform, range, roundrobin"),
    ] {
        let output = command(flags).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)) && output.stdout.is_empty(), "{flags}");
        assert!(error.contains(message) && !error.contains('\u{1b}'), "{flags}: {error}");
    }
}

#[test]
fn a_reader_may_stop_early() {
    for format in ["--full", "--json"] {
        let mut command = command(&format!("--topic a:50000 --members 100 {format}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &[][..]));
    }
}
