//! The lists of generated code that JIT compilers write: `START SIZE name`, in hexadecimal.

use super::SymbolTable;

/// Skips lines that say something else. A JIT reuses addresses, so later lines win.
pub(crate) fn parse(text: &str) -> SymbolTable {
    text.trim_start_matches('\u{feff}').split(['\n', '\r']).filter_map(entry).collect()
}

fn entry(line: &str) -> Option<(u64, u64, &str)> {
    let (start, rest) = leading_number(line)?;
    let (size, name) = leading_number(rest)?;
    Some((start, size, name.trim())).filter(|(.., name)| !name.is_empty())
}

/// Splits off a hexadecimal number and the white space after it.
pub(super) fn leading_number(text: &str) -> Option<(u64, &str)> {
    let (number, rest) = text.trim_start().split_once(char::is_whitespace)?;
    let digits = number.strip_prefix("0x").or(number.strip_prefix("0X")).unwrap_or(number);
    Some((u64::from_str_radix(digits, 16).ok()?, rest))
}
