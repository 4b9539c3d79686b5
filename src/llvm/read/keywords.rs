//! The words that LLVM 14 to 22 allow as attributes, and what becomes of any other.

use std::sync::LazyLock;

use hashbrown::HashSet;

use super::Reader;
use super::symbol::LINKAGES;
use crate::llvm::lex::{Fault, Result, Token, invalid};

const ATTRIBUTES: &str = "addrspace align alignstack allocalign allockind allocptr allocsize \
    alwaysinline argmemonly builtin byref byval captures cold convergent coro_elide_safe \
    coro_only_destroy_when_complete dead_on_return dead_on_unwind dereferenceable \
    dereferenceable_or_null disable_sanitizer_instrumentation elementtype fn_ret_thunk_extern hot \
    hybrid_patchable immarg inaccessiblemem_or_argmemonly inaccessiblememonly inalloca initializes \
    inlinehint inreg jumptable memory minsize mustprogress naked nest noalias nobuiltin nocallback \
    nocapture nocf_check nocreateundeforpoison nodivergencesource noduplicate noext nofpclass \
    nofree noimplicitfloat noinline nomerge nonlazybind nonnull noprofile norecurse noredzone \
    noreturn nosanitize_bounds nosanitize_coverage nosync noundef nounwind null_pointer_is_valid \
    optdebug optforfuzzing optnone optsize preallocated presplitcoroutine range readnone readonly \
    returned returns_twice safestack sanitize_address sanitize_alloc_token sanitize_hwaddress \
    sanitize_memory sanitize_memtag sanitize_numerical_stability sanitize_realtime \
    sanitize_realtime_blocking sanitize_thread sanitize_type shadowcallstack signext skipprofile \
    speculatable speculative_load_hardening sret ssp sspreq sspstrong strictfp swiftasync \
    swifterror swiftself uwtable vscale_range willreturn writable writeonly zeroext";

/// What may follow a variable's contents, besides its alignment and metadata.
pub(super) const VARIABLE_CLAUSES: [&str; 8] = [
    "code_model",
    "comdat",
    "no_sanitize_address",
    "no_sanitize_hwaddress",
    "partition",
    "sanitize_address_dyninit",
    "sanitize_memtag",
    "section",
];

pub(super) fn is_attribute(word: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| ATTRIBUTES.split(' ').collect());
    SET.contains(word)
}

impl Reader<'_> {
    /// Refuses the word at the cursor unless it `is_known`. One that a compiler wrote and that
    /// looks like no slip may come from a later LLVM, and only earns a warning.
    pub(super) fn check_keyword(&mut self, is_known: impl Fn(&str) -> bool) -> Result<()> {
        let (word, span) = (self.at.text, self.at.span());
        if self.at.token != Token::Word {
            return self.at.expected("an attribute");
        }
        if is_known(word) || !self.novelties.insert(word) {
            return Ok(());
        }
        let words = ATTRIBUTES.split(' ').chain(LINKAGES).chain(VARIABLE_CLAUSES);
        let words = words.chain(["align", "dso_local", "unnamed_addr", "void", "float", "double"]);
        let distance = |known: &&str| strsim::osa_distance(known, &word[..word.len().min(40)]);
        let nearest = words.min_by_key(distance).filter(|it| distance(it) <= 1 + word.len() / 8);
        let mut lists = self.outline.named_metadata.iter();
        let is_compiled = lists.any(|it| self.text[it.clone()].starts_with("!llvm.ident"));
        match nearest {
            Some(near) if near == word => invalid(span, format_args!("`{word}` cannot stand here")),
            Some(near) => {
                invalid(span, format_args!("`{word}` is not an attribute; did you mean `{near}`?"))
            }
            None if is_compiled => {
                let message =
                    format!("rivus does not know the attribute `{word}`, and passes it on");
                self.warnings.push(Fault { span, message, unmodelled: false });
                Ok(())
            }
            None => invalid(span, format_args!("`{word}` is neither an attribute nor a type")),
        }
    }
}
