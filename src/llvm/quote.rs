//! LLVM's quoted strings and names.

use std::fmt::{self, Display, Write};

/// The bytes of a string, given with its quotes.
pub(super) fn unescape(quoted: &str) -> Vec<u8> {
    let mut rest = &quoted.as_bytes()[1..quoted.len() - 1];
    let mut bytes = Vec::with_capacity(rest.len());
    let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
    loop {
        let (byte, length) = match *rest {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (digit(high) << 4 | digit(low), 3)
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// `bytes` between quotes.
pub(super) fn quoted(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        for &byte in bytes {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_char('"')
    })
}

/// A name as it stands after its sigil, quoted if it must be.
pub(super) fn identifier(name: &str) -> impl Display {
    let is_plain = name.bytes().next().is_some_and(|first| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-$._".contains(&byte));
    fmt::from_fn(move |f| if is_plain { f.write_str(name) } else { quoted(name.as_bytes()).fmt(f) })
}
