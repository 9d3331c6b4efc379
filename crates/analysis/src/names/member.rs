//! Which type and field an access touches.
//!
//! An object whose type is known answers by offset, whichever instruction touches it. Elsewhere
//! the instruction's own evidence answers. Where the two conflict, there is only an offset.

use std::sync::Arc;

use linesight_binary::libraries::{Container, Role};
use linesight_binary::types::{Type, TypedAccess};
use rayon::prelude::*;

use super::holder::Holder;
use super::placement::{Element, Placement, flexible_array};
use super::{Code, Identity, Place, extended, identity};

/// The field before the element of an `Arc`, an `Rc` or a `shared_ptr`.
pub const REFERENCE_COUNTS: &str = "[reference counts]";
/// An array of up to this many scalars is in effect a struct, whose fields are its indices.
const FEW_ELEMENTS: u64 = 256;
/// In a larger block an offset is as good as an address, and groups nothing.
const SMALL_BLOCK: u64 = 4096;
/// Fewer instructions than this are not worth waking another thread for.
const CODES_PER_TASK: usize = 32;

/// What an access touches within its object.
#[derive(Clone, Debug, Default)]
pub struct Member {
    pub ty: Option<Arc<Type>>,
    /// Where in that type.
    pub offset: Option<u64>,
    /// `stats.hits`, `[3]`, or `+24` where there is no name.
    pub field: Option<String>,
}

/// The bytes of an anonymous union have no one name, so they take all of a few.
fn field_at(ty: &Type, offset: u64) -> Option<String> {
    ty.field_at(offset).or_else(|| {
        let holders = ty.fields.iter().filter(|field| field.holds(offset));
        let paths: Vec<_> = holders.map(|field| field.path.as_str()).collect();
        (2..=3).contains(&paths.len()).then(|| paths.join("|"))
    })
}

impl Member {
    pub(super) fn accessed(access: TypedAccess) -> Self {
        match access.ty.is_record() {
            true => Self::of(field_at(&access.ty, access.offset), &access.ty, access.offset),
            false => Self { offset: Some(access.offset), ty: Some(access.ty), field: None },
        }
    }

    fn of(field: Option<String>, ty: &Arc<Type>, offset: u64) -> Self {
        let field = field.unwrap_or_else(|| format!("+{offset}"));
        Self { ty: Some(ty.clone()), offset: Some(offset), field: Some(field) }
    }

    /// Whether the field is more than an offset.
    pub fn is_named(&self) -> bool {
        self.field.as_ref().is_some_and(|field| !field.starts_with('+'))
    }
}

impl Code<'_> {
    /// The type and field that the instruction touches, whatever its address.
    pub fn member(self) -> Member {
        self.typed_access().map(Member::accessed).unwrap_or_default()
    }
}

/// Works out what each of `codes` touches, on all threads, so that later questions find it done.
pub fn infer_members(mut codes: Vec<Code>) {
    // The analysis of a function is soon forgotten, so its instructions must come together.
    codes.sort_unstable_by_key(|code| code.identity());
    codes.dedup_by_key(|code| code.identity());
    codes.par_iter().with_min_len(CODES_PER_TASK).for_each(|code| _ = code.typed_access());
}

impl<'a> Place<'a> {
    /// Where the address lies in the object's own type.
    #[inline]
    pub fn element(&self) -> Option<Element<'a>> {
        let (ty, placement) = self.contents()?;
        placement.element(ty, self.offset()?).filter(|_| !self.is_control_byte())
    }

    /// The element's index in its array, if the array's start is known.
    #[inline]
    pub fn index(&self) -> Option<u64> {
        self.element()?.index.filter(|_| self.has_true_start())
    }

    /// A part's block starts about where the samples do.
    #[inline]
    fn has_true_start(&self) -> bool {
        !matches!(self.holder, Holder::Part { .. })
    }

    /// Accesses with equal identities have equal members.
    #[inline]
    pub fn member_identity(&self) -> Identity {
        let position = match self.element() {
            Some(element) => {
                identity(self.short_index(&element).unwrap_or(u64::MAX), element.offset)
            }
            None => identity(u64::MAX - 1, self.small_offset().unwrap_or(u64::MAX)),
        };
        let code = self.code().map_or(Identity::MAX, Code::identity);
        [self.object_identity(), position, code].into_iter().fold(0, extended)
    }

    pub fn member(&self) -> Member {
        // The allocator keeps its links in free blocks, but they are no fields of the program's.
        let is_being_freed = || {
            matches!(self.holder, Holder::Allocated { .. })
                && self.code().and_then(Code::function).and_then(|it| Role::of(&it))
                    == Some(Role::Allocator)
        };
        if self.is_profiler() || self.is_allocators_own() || is_being_freed() {
            return Member::default();
        }
        let access = self.code().and_then(Code::typed_access);
        let record = access.as_ref().filter(|access| access.ty.is_record());
        match self.element() {
            Some(element @ Element { ty, offset, .. }) if ty.is_record() => {
                let is_declared = self.contents().is_some_and(|(_, it)| it.is_declared);
                let is_sure = is_declared
                    || self.code().is_some_and(Code::is_runtime)
                    || record.is_none_or(|it| element.agrees_with(it));
                match is_sure {
                    true => Member::of(field_at(ty, offset), ty, offset),
                    // With a type, its layout would charge the field that lies at this offset.
                    false => Member { field: Some(format!("+{offset}")), ..Member::default() },
                }
            }
            // An array of bytes or words may be a pool of structs.
            Some(element) if record.is_none() => {
                let index = self.short_index(&element).map(|index| index.to_string());
                let field = element.index.map(|_| format!("[{}]", index.unwrap_or_default()));
                Member { ty: Some(element.ty.clone()), offset: Some(element.offset), field }
            }
            _ => {
                if let Some(header) = self.header() {
                    return Member { field: Some(header.into()), ..Member::default() };
                }
                let mut member = access.map(Member::accessed).unwrap_or_default();
                member.field = member.field.or_else(|| Some(format!("+{}", self.small_offset()?)));
                member
            }
        }
    }

    #[inline]
    fn contents(&self) -> Option<(&'a Arc<Type>, Placement)> {
        match self.holder {
            Holder::Allocated { object, .. } => object.contents.as_ref().map(|(ty, it)| (ty, *it)),
            Holder::Part { piece, .. } => piece.contents.map(|(ty, it)| (ty, *it)),
            Holder::Variable { module, table, symbol, .. } => {
                let ty = module.type_of(table, symbol)?;
                let is_array = symbol.size / 2 >= ty.size && flexible_array(ty).is_none();
                Some((ty, Placement { is_declared: true, ..Placement::inferred(0, is_array) }))
            }
            _ => None,
        }
    }

    /// What a container keeps beside its elements, if the address is in that.
    fn header(&self) -> Option<&'static str> {
        if self.is_control_byte() {
            return Some("[control bytes]");
        }
        let name =
            if self.container()? == Container::Counted { REFERENCE_COUNTS } else { "[links]" };
        (self.small_offset()? < self.contents()?.1.first).then_some(name)
    }

    /// A table has a power of two of buckets, as many control bytes, and a few more of those.
    #[inline]
    fn is_control_byte(&self) -> bool {
        let (object, block) = match self.holder {
            Holder::Allocated { object, block, .. } => (object, block),
            Holder::Part { piece, .. } => {
                return piece.object.container == Some(Container::HashTable)
                    && piece.contents.is_some_and(|(ty, _)| ty.size == 1 && !ty.is_record());
            }
            _ => return false,
        };
        let table = object.contents.as_ref().filter(|(_, it)| it.has_control_bytes);
        table.is_some_and(|(ty, _)| {
            let buckets = 1 << (block.size / ty.size.saturating_add(1)).max(1).ilog2();
            self.offset().is_some_and(|offset| offset >= ty.size.saturating_mul(buckets))
        })
    }

    #[inline]
    fn offset(&self) -> Option<u64> {
        self.address.checked_sub(self.block()?.start)
    }

    #[inline]
    fn small_offset(&self) -> Option<u64> {
        let is_object = matches!(self.holder, Holder::Allocated { .. } | Holder::Variable { .. });
        self.offset().filter(|_| is_object && self.block().is_some_and(|it| it.size <= SMALL_BLOCK))
    }

    #[inline]
    fn short_index(&self, element: &Element) -> Option<u64> {
        (!element.ty.is_record()).then(|| self.index_among_few(element))?
    }

    /// Which element it is, if there are few enough for each to have a purpose of its own.
    #[inline]
    pub fn index_among_few(&self, Element { ty, index, .. }: &Element) -> Option<u64> {
        let is_short = ty.size > 1 && self.extent()?.size / ty.size <= FEW_ELEMENTS;
        index.filter(|_| is_short && self.has_true_start())
    }
}
