//! Reads a Java properties file.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};

use crate::problem::{Origin, Problem};
use crate::sources::Assignment;

pub(crate) const MAX_FILE_BYTES: usize = 1 << 20;

/// Each name with its value, in order. It is for a client's file, whose names are not in the table.
pub fn read_properties(path: &Path) -> Result<Vec<(String, String)>, Problem> {
    Ok(read(path)?.into_iter().map(|assignment| (assignment.name, assignment.value)).collect())
}

pub(crate) fn read(path: &Path) -> Result<Vec<Assignment>, Problem> {
    let shared: Arc<Path> = path.into();
    let at = |line| Origin::File { path: shared.clone(), line };

    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Problem::new(&at(None), format!("Cannot read the settings file: {error}")))?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Problem::new(&at(None), format!("The settings file is over the limit of {MAX_FILE_BYTES} bytes")));
    }
    // Without the newline, the parser drops a last line that ends in a backslash.
    let text = UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n") + "\n";
    if text.contains('\0') {
        return Err(Problem::new(&at(None), "The settings file is not UTF-8 text"));
    }

    let lines: Vec<&str> = text.lines().collect();
    let is_comment =
        |number: usize| lines.get(number - 1).is_some_and(|line| line.trim_start().starts_with(['#', '!']));
    let mut assignments = Vec::new();
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
        match line {
            Ok(line) if is_comment(line.line_number()) => {}
            Ok(line) => {
                let origin = at(Some(line.line_number()));
                if let LineContent::KVPair(name, value) = line.consume_content() {
                    assignments.push(Assignment { name, value, origin });
                }
            }
            // Unlike Java, the parser reads escapes in comments too.
            Err(error) if error.line_number().is_some_and(is_comment) => {}
            Err(error) => {
                let message = r"Malformed \uXXXX escape: write a backslash as \\, and other characters as themselves";
                return Err(Problem::new(&at(error.line_number()), message));
            }
        }
    }
    Ok(assignments)
}
