//! Prints tables and JSON, in which nothing that a client wrote can steer the terminal.

use std::fmt;
use std::io::{self, Write};

use anyhow::{Context, Result};
use serde_json::Value as Json;

/// A column's title, and a JSON pointer to its value in a row.
pub(super) type Column = (&'static str, &'static str);

/// Nobody reads the standard output any more.
#[derive(Debug)]
pub(super) struct Closed;

impl fmt::Display for Closed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the output is closed")
    }
}

impl std::error::Error for Closed {}

pub(super) fn print(text: impl fmt::Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Closed.into()),
        written => written.context("cannot write the output"),
    }
}

/// Control characters, and those that break lines or turn the direction of text.
fn steers(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(super) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if steers(character) { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}

/// On one line. JSON itself escapes only the first 32 control characters.
pub(super) fn print_json(json: &Json) -> Result<()> {
    print(inert(&json.to_string()))
}

/// The same JSON, with what is left of the characters that steer escaped.
pub(super) fn inert(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        match steers(character) && character != '\n' {
            true => shown += &format!("\\u{:04x}", u32::from(character)),
            false => shown.push(character),
        }
    }
    shown
}

pub(super) fn cell(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::String(text) => printable(text),
        Json::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        Json::Object(fields) => {
            let pairs = fields.iter().map(|(name, value)| format!("{}={}", printable(name), cell(value)));
            pairs.collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    }
}

pub(super) fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn table(columns: &[Column], rows: &[Json]) -> String {
    let titles = columns.iter().map(|(title, _)| title.to_uppercase()).collect();
    let cells =
        |row: &Json| columns.iter().map(|(_, at)| row.pointer(at).map(cell).unwrap_or_default()).collect();
    aligned(&std::iter::once(titles).chain(rows.iter().map(cells)).collect::<Vec<_>>())
}

/// Each label with its value beside it.
pub(super) fn facts(labels: &[Column], object: &Json) -> String {
    let line = |(label, at): &Column| {
        let value = object.pointer(at).map(cell).filter(|value| !value.is_empty());
        vec![label.to_string(), value.unwrap_or("-".into())]
    };
    aligned(&labels.iter().map(line).collect::<Vec<_>>())
}

fn aligned(lines: &[Vec<String>]) -> String {
    /// A longer cell pushes only its own line aside.
    const MAX_WIDTH: usize = 60;
    let width = |column: usize| {
        let widths = lines.iter().map(|line| line[column].chars().count());
        widths.filter(|width| *width <= MAX_WIDTH).max().unwrap_or_default()
    };
    let widths: Vec<_> = (0..lines.first().map_or(0, Vec::len)).map(width).collect();
    let line = |cells: &Vec<String>| {
        let padded: Vec<_> =
            cells.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        padded.join("  ").trim_end().to_owned()
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}
