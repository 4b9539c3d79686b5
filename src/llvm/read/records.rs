//! Works out from debug information which parameters of a C or C++ function carry a struct.
//!
//! The source's parameters are matched with LLVM's in order, by their sizes, which serves every
//! common calling convention. If that does not come out even, nothing is noted.

use super::Reader;
use crate::ir::{Field, FieldKind, Node, Record, Records, Type, attribute_words};
use crate::llvm::lex::Span;
use crate::llvm::notes;

/// A struct with more fields, or more bytes, stays in memory.
const MOST_FIELDS: usize = 128;
const MOST_BYTES: u32 = 1024;
/// How many types are looked at for one struct. Debug information may have cycles.
const MOST_STEPS: u32 = 2000;

/// The fields of one struct so far.
struct Found {
    fields: Vec<Field>,
    steps: u32,
}

impl<'a> Reader<'a> {
    /// Notes the records of `function`, whose `!DISubprogram` is `subprogram`.
    pub(super) fn note_records(&mut self, function: Node, subprogram: &str) {
        let graph = &self.graph;
        let is_own = |at| !graph.is_in_library(at) && !graph.text(at.file).ends_with(".rs");
        let records = graph.location(function).filter(|&at| is_own(at));
        let records = records.and_then(|_| self.records(function, subprogram));
        if let Some(records) = records.filter(|it| it.result.is_some() || !it.parameters.is_empty())
        {
            self.graph.set_records(function, &records);
        }
    }

    fn records(&self, function: Node, subprogram: &str) -> Option<Records> {
        let (graph, types) = (&self.graph, self.graph.types());
        let signature = types.signature(graph.symbol(function)?.ty).filter(|it| !it.variadic)?;
        let list = self.fields(self.fields(subprogram, ["type:"])[0]?, ["types:"])[0]?;
        let list = self.list(list);
        let (result, parameters) = list.split_first()?;
        let has = |index: usize, word: &str| {
            let note = graph.note(graph.notes(function), &format!("{}.{index}", notes::PARAM));
            attribute_words(note.unwrap_or_default()).any(|it| it.starts_with(word))
        };
        let (is_indirect, mut records) = (has(0, "sret"), Records::default());
        let mut next = usize::from(is_indirect);
        let result = self.record(result).filter(|_| is_indirect || signature.result.is_some());
        records.result = result.map(|record| Record { carriers: 0..next, is_indirect, ..record });
        for parameter in parameters {
            let Some(mut record) = self.record(parameter) else {
                next += 1;
                continue;
            };
            let pointer = types.size(Type::PTR) as u32;
            let starts_with_pointer =
                record.fields.first().is_some_and(|it| it.kind == FieldKind::Pointer);
            record.is_indirect = signature.params.get(next) == Some(&Type::PTR)
                && !record.fields.is_empty()
                && (has(next, "byval") || record.size > 2 * pointer || !starts_with_pointer);
            let (first, mut covered) = (next, 0u64);
            let end = record.fields.iter().map(|field| field.bits.end.div_ceil(8)).max();
            while covered < end.unwrap_or(0).into() && !(record.is_indirect && next > first) {
                let ty = *signature.params.get(next)?;
                covered = covered.next_multiple_of(types.align(ty)) + types.size(ty);
                next += 1;
            }
            // An integer that is passed as it is needs no more said.
            let is_plain = match &record.fields[..] {
                [only] if only.path.is_empty() && !record.is_indirect && next == first + 1 => {
                    let width = types.width(signature.params[first]);
                    width.is_some() && (!self.is_class(parameter) || width == only.width())
                }
                _ => false,
            };
            records.parameters.extend(
                (next > first && !is_plain).then_some(Record { carriers: first..next, ..record }),
            );
        }
        let is_scalar =
            |it: &Record| !it.is_indirect && list.first().is_some_and(|ty| !self.is_class(ty));
        records.result.take_if(|it| it.fields.is_empty() || is_scalar(it));
        (next == signature.params.len()).then_some(records)
    }

    /// The operands of the list `node`.
    fn list(&self, node: &str) -> Vec<&'a str> {
        let spans: Vec<Span> = self.node(node).map(|at| self.operands(at)).unwrap_or_default();
        spans.into_iter().map(|span| &self.text[span]).collect()
    }

    /// The type behind all names and qualifiers, with its tag.
    fn bare(&self, mut ty: &'a str) -> Option<(&'a str, &'a str)> {
        for _ in 0..MOST_STEPS {
            let [tag, base] = self.fields(ty, ["tag:", "baseType:"]);
            match tag.and_then(|it| it.strip_prefix("DW_TAG_")).unwrap_or("base_type") {
                "typedef" | "const_type" | "volatile_type" | "restrict_type" | "atomic_type" => {
                    ty = base?
                }
                tag => return Some((ty, tag)),
            }
        }
        None
    }

    fn is_class(&self, ty: &'a str) -> bool {
        matches!(self.bare(ty), Some((_, "structure_type" | "class_type" | "union_type")))
    }

    /// The fields of `ty`, if it is an integer, or a small struct whose bytes may be copied.
    fn record(&self, ty: &'a str) -> Option<Record> {
        let (ty, _) = self.bare(ty).filter(|it| it.1 == "base_type" || self.is_class(it.0))?;
        let size = self.number(ty, "size:").unwrap_or(0).div_ceil(8);
        let mut found = Found { fields: Vec::new(), steps: 0 };
        if size > MOST_BYTES {
            return None;
        }
        self.gather(ty, String::new(), 0, &mut found)?;
        Some(Record { carriers: 0..0, is_indirect: false, size, fields: found.fields })
    }

    fn number(&self, node: &str, label: &str) -> Option<u32> {
        self.fields(node, [label])[0]?.parse().ok()
    }

    /// Adds the fields of a `ty` that starts at the bit `start`.
    fn gather(&self, ty: &'a str, path: String, start: u32, found: &mut Found) -> Option<()> {
        found.steps += 1;
        let (ty, tag) = self.bare(ty).filter(|_| found.steps < MOST_STEPS)?;
        let [name, encoding] = self.fields(ty, ["name:", "encoding:"]);
        let size = self.number(ty, "size:").unwrap_or(0);
        let kind = match (tag, encoding) {
            _ if let Some(kind) = name.and_then(arbitrary_precision) => kind,
            ("pointer_type" | "reference_type" | "rvalue_reference_type", _) => FieldKind::Pointer,
            (_, Some("DW_ATE_boolean")) => FieldKind::Unsigned(1),
            (_, Some("DW_ATE_float" | "DW_ATE_complex_float")) => return None,
            ("base_type" | "enumeration_type" | "union_type", _) => FieldKind::Unsigned(size),
            ("array_type", _) => return self.gather_elements(ty, path, start, found),
            ("structure_type" | "class_type", _) => {
                return self.gather_members(ty, path, start, found);
            }
            _ => return None,
        };
        found.add(Field { path, bits: start..start.checked_add(size)?, kind })
    }

    fn gather_elements(
        &self,
        ty: &'a str,
        path: String,
        start: u32,
        found: &mut Found,
    ) -> Option<()> {
        let [element, ranges] = self.fields(ty, ["baseType:", "elements:"]);
        let mut paths = vec![path];
        for range in self.list(ranges?) {
            let count = self.number(range, "count:").unwrap_or(0) as usize;
            if count.saturating_mul(paths.len()) > MOST_FIELDS {
                return None;
            }
            paths = paths
                .iter()
                .flat_map(|it| (0..count).map(move |at| format!("{it}.{at}")))
                .collect();
        }
        let stride = self.number(ty, "size:").unwrap_or(0) / paths.len().max(1) as u32;
        let mut elements = paths.into_iter().zip(0..);
        elements.try_for_each(|(path, at)| {
            self.gather(element?, path, start.checked_add(at * stride)?, found)
        })
    }

    fn gather_members(
        &self,
        ty: &'a str,
        path: String,
        start: u32,
        found: &mut Found,
    ) -> Option<()> {
        let says = |node: &str, flag: &str| {
            self.outline.nodes.get(node).is_some_and(|it| self.text[it.clone()].contains(flag))
        };
        // Such an object may know its own address.
        if says(ty, "DIFlagTypePassByReference") || says(ty, "DIFlagFwdDecl") {
            return None;
        }
        let mut members = self.list(self.fields(ty, ["elements:"])[0]?);
        members.retain(|&it| {
            matches!(self.fields(it, ["tag:"]), [Some("DW_TAG_member" | "DW_TAG_inheritance")])
                && !says(it, "DIFlagStaticMember")
        });
        for &member in &members {
            let [name, ty] = self.fields(member, ["name:", "baseType:"]);
            let path =
                path.clone() + &step(name.unwrap_or_default().trim_matches('"'), members.len());
            let start = start.checked_add(self.number(member, "offset:").unwrap_or(0))?;
            match self.number(member, "size:").filter(|_| says(member, "DIFlagBitField")) {
                Some(width) => {
                    let bits = start..start.checked_add(width)?;
                    found.add(Field { path, bits, kind: FieldKind::Unsigned(width) })
                }
                None => crate::ir::deeper(|| self.gather(ty?, path, start, found)),
            }?;
        }
        Some(())
    }
}

impl Found {
    fn add(&mut self, field: Field) -> Option<()> {
        (self.fields.len() < MOST_FIELDS && !field.bits.is_empty()).then(|| self.fields.push(field))
    }
}

/// What a member adds to a path. The standard library's own names lose their marks, and add nothing
/// if they are all that a struct has, as in `std::array`.
fn step(name: &str, members: usize) -> String {
    let plain = name.strip_prefix("_M_").or(name.strip_prefix("__")).map(|it| it.trim_matches('_'));
    match plain {
        _ if name.is_empty() => String::new(),
        Some(_) if members == 1 => String::new(),
        _ => format!(".{}", plain.unwrap_or(name)),
    }
}

/// The bits of `ap_int<13>` and its kin, given the type's name in quotes.
fn arbitrary_precision(name: &str) -> Option<FieldKind> {
    let (template, arguments) = name.strip_prefix("\"ap_")?.split_once('<')?;
    let width = arguments.split([',', '>']).next()?.parse().ok()?;
    match template {
        "int" | "fixed" => Some(FieldKind::Signed(width)),
        "uint" | "ufixed" => Some(FieldKind::Unsigned(width)),
        _ => None,
    }
}
