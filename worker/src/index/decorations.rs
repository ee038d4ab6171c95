//! The macros that decorate C and C++ declarations. With no preprocessor they derail the parser,
//! which then loses whole classes.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// What `MACRO` stands for below.
const MACRO: &str = r"_*[A-Z][A-Z0-9_]{3,}(?:\([^()\n]*\))?";

/// Each has one group, which is the decoration.
const PLACES: [&str; 8] = [
    // class SHOP_API Cart {
    r"\b(?:class|struct|union)((?: +MACRO)+)\s+\w+(?: +final)?\s*[:{]",
    // namespace std VISIBILITY(default) {
    r"\bnamespace +\w+ +(MACRO)\s*\{",
    // DECLARE(int) pay(
    r"^\w*[A-Z]{3}\w*(\([^()\n]*\))\s+\w*[a-z]\w* ?[(;]",
    // MUST_USE Receipt pay
    r"^[ \t]*(?:(?:static|inline|virtual) +)*((?:MACRO\s+)+)\w+[ *&<:]+[\w~\n]",
    // Receipt *CALL pay(
    r"[*&] ?(MACRO) +\w+\(",
    // struct cart { CART_FIELDS }
    r"(?:;|struct \w+ \{)((?:\s+MACRO)+)\s+[}/]",
    // pay() const NOEXCEPT {
    r"\)(?: const)? +(MACRO)\s*\{",
    // typedef void (CALLBACK *handler)(
    r"\((MACRO) +\* ?\w+\) ?\(",
];

static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = PLACES.join("|").replace("MACRO", MACRO);
    let regex = RegexBuilder::new(&pattern).unicode(false).multi_line(true).build();
    regex.expect("the patterns are valid")
});

/// With spaces in their place, so that all else stays where it is.
pub(super) fn without(text: &[u8]) -> Cow<'_, [u8]> {
    let (mut plain, mut done) = (Cow::from(text), 0);
    while let Some(groups) = PATTERN.captures_at(text, done)
        && let Some(decoration) = groups.iter().flatten().last()
    {
        for byte in &mut plain.to_mut()[decoration.range()] {
            *byte = if *byte == b'\n' { b'\n' } else { b' ' };
        }
        // What follows it may begin the next match.
        done = decoration.end();
    }
    plain
}
