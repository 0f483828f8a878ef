//! Has the linker put side by side the code that a broker runs up to its first commit.
//!
//! Linux maps a program in pieces of 64 KiB or more. Scattered, that sixth of the code would bring in most of the rest,
//! which nearly doubles a fresh broker's resident memory. A stale list costs some of that gain.

use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=start-order.txt");
    let variable = |name: &str| env::var(name).unwrap_or_default();
    // Some linkers that people choose, such as mold, refuse the script.
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let has_usual_linker = variable("RUSTC_LINKER").is_empty() && !flags.contains("link");
    if variable("PROFILE") != "release" || variable("CARGO_CFG_TARGET_OS") != "linux" || !has_usual_linker {
        return;
    }
    let sections = |tier: &str| {
        let prefixes = tier.lines().filter(|line| !line.starts_with('#'));
        let patterns: String = prefixes.map(|prefix| format!(".text.{prefix}* .text.unlikely.{prefix}*\n")).collect();
        format!("*({patterns})\n")
    };
    let tiers: String = include_str!("start-order.txt").split("\n\n").map(sections).collect();
    let script = Path::new(&variable("OUT_DIR")).join("start-order.ld");
    fs::write(&script, format!("SECTIONS {{ .text.start : {{ {tiers} }} }} INSERT BEFORE .text;\n"))
        .expect("the build directory can be written");
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
}
