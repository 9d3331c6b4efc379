//! From an address to its source lines, through inlined calls.

use gimli::AttributeValue;

use super::{DebugInfo, Die};
use crate::{ElfAddress, Frame, Language, demangle};

impl DebugInfo {
    /// `symbol` gives the name in the symbol table, for functions that DWARF names poorly.
    pub(crate) fn frames<'a>(
        &self,
        address: ElfAddress,
        symbol: impl Fn() -> Option<&'a str>,
    ) -> Vec<Frame> {
        let Some(unit) = self.unit_at(address) else { return Vec::new() };
        // The line table places the innermost frame, and each inlined call the next one out.
        let row = unit.line_at(address);
        let mut file = row.and_then(|row| unit.file_path(row.file.into()));
        let mut position = [row.map(|row| row.line), row.map(|row| row.column)];
        let mut frames = Vec::new();
        let mut push = |function, language, file, position: [Option<u32>; 2]| {
            let [line, column] = position.map(|number| number.filter(|&number| number != 0));
            frames.push(Frame { function, file, line, column, language });
        };

        let scopes = self.scopes(address);
        let Some((&function, inside)) = scopes.split_first() else {
            // Assembly has lines but no functions, and so has a skeleton without its `.dwo`.
            if row.is_some() {
                push(symbol().map(demangle), unit.language(), file, position);
            }
            return frames;
        };
        for call in inside.iter().rev() {
            let Some(entry) = call.entry() else { continue };
            if entry.tag() != gimli::DW_TAG_inlined_subroutine {
                continue;
            }
            let language = language(*call);
            push(function_name(*call, language, || None), language, file, position);
            file = match entry.attr_value(gimli::DW_AT_call_file) {
                Some(AttributeValue::FileIndex(index)) => unit.file_path(index),
                _ => None,
            };
            position = [gimli::DW_AT_call_line, gimli::DW_AT_call_column]
                .map(|name| entry.attr(name)?.udata_value()?.try_into().ok());
        }
        let language = language(function);
        push(function_name(function, language, symbol), language, file, position);
        frames
    }
}

/// The language where the function was defined, since LTO inlines across languages.
fn language(function: Die<'_>) -> Language {
    let languages = function.origins().map(|die| die.unit.language());
    languages.filter(|&language| language != Language::Other).last().unwrap_or_default()
}

/// A C function's plain name is whole, and its linkage name an alias such as `__GI_memcpy`.
/// Elsewhere only the linkage name has the namespace and class; gcc omits it for local functions.
fn function_name<'a>(
    function: Die<'_>,
    language: Language,
    symbol: impl Fn() -> Option<&'a str>,
) -> Option<String> {
    let qualified = || {
        let linkage_name = [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name]
            .into_iter()
            .find_map(|name| function.inherited(name))
            .and_then(|(unit, name)| unit.string(name));
        linkage_name.as_deref().map(demangle).or_else(|| symbol().map(demangle))
    };
    match language {
        Language::C => function.name().or_else(qualified),
        _ => qualified().or_else(|| function.name()),
    }
}
