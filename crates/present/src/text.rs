//! Making names safe and short enough for a terminal or a spreadsheet.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The width that summaries are laid out for.
pub const WIDTH: usize = 100;

/// Escapes the characters that a terminal would obey rather than show.
pub fn clean(text: &str) -> Cow<'_, str> {
    if is_plain(text) || !text.contains(is_command) {
        return text.into();
    }
    let mut cleaned = String::new();
    for c in text.chars() {
        if is_command(c) {
            cleaned.extend(c.escape_default());
        } else {
            cleaned.push(c);
        }
    }
    cleaned.into()
}

/// Whether each byte shows as itself in one column, as in nearly all names. This is quick to test.
fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'))
}

/// The columns that `text` fills.
pub fn width(text: &str) -> usize {
    if is_plain(text) { text.len() } else { text.width() }
}

/// Control characters, and those that reorder the text around them.
pub(crate) fn is_command(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Keeps a spreadsheet from reading a name as a formula.
pub fn inert(text: &str) -> Cow<'_, str> {
    let text = clean(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}").into()
    } else {
        text
    }
}

/// An [`inert`] field of a line, in quotes if it holds one or the `separator`.
pub(crate) fn field(text: &str, separator: &str) -> String {
    let text = inert(text);
    if text.contains('"') || !separator.is_empty() && text.contains(separator) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text.into()
    }
}

/// Cuts the middle out of `text` until it fits. Paths and qualified names differ at their ends.
pub fn shorten(text: &str, width: usize) -> Cow<'_, str> {
    if self::width(text) <= width {
        return text.into();
    }
    let room = width.saturating_sub(1);
    let head: String = fitting(text.chars(), room * 2 / 5).collect();
    let tail: Vec<char> = fitting(text.chars().rev(), room - head.width().min(room)).collect();
    format!("{head}…{}", String::from_iter(tail.iter().rev())).into()
}

fn fitting(chars: impl Iterator<Item = char>, width: usize) -> impl Iterator<Item = char> {
    chars.scan(0, move |used, c| {
        *used += c.width().unwrap_or(0);
        (*used <= width).then_some(c)
    })
}

/// Cleans a paragraph and breaks it into lines of at most [`WIDTH`] columns.
pub fn wrap(text: &str, indent: &str) -> String {
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(indent)
        .subsequent_indent(indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&clean(text), options)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_are_shown_not_obeyed() {
        assert_eq!(clean("a\x1b[2Jb\n\u{9b}\u{202e}é"), r"a\u{1b}[2Jb\n\u{9b}\u{202e}é");
    }

    #[test]
    fn names_do_not_become_formulas() {
        assert_eq!(inert("=cmd()"), "'=cmd()");
        assert_eq!(inert(" @SUM(A1)"), "' @SUM(A1)");
        assert_eq!(inert("operator="), "operator=");
    }

    #[test]
    fn shortening_keeps_both_ends_and_counts_wide_characters() {
        assert_eq!(shorten("alpha::beta::gamma", 11), "alph…:gamma");
        assert_eq!(shorten("short", 5), "short");
        assert_eq!(shorten("一二三四五六七八", 7), "一…七八");
    }
}
