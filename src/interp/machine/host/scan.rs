//! `fscanf` and `sscanf`, for integers, words and characters.

use super::files::{EOF, read};
use super::stdlib::number;
use super::{Call, Plain};
use crate::interp::error::{ErrorKind, Result, fail};

pub(super) fn find(name: &str) -> Option<Plain> {
    let plain = name.strip_prefix("__isoc99_").or(name.strip_prefix("__isoc23_"));
    Some(match plain.unwrap_or(name) {
        "fscanf" => |c| {
            let directives = directives(c)?;
            let found = read(c, 0, |text| {
                let (found, taken) = scan(&directives, text);
                (found, taken, taken == text.len())
            })?;
            assign(c, found)
        },
        "sscanf" => |c| assign(c, scan(&directives(c)?, &c.string(0)?).0),
        _ => return None,
    })
}

#[derive(Clone, Copy)]
enum Directive {
    Spaces,
    Literal(u8),
    /// Each conversion takes at most `width` bytes.
    Integer {
        width: usize,
        base: u32,
        signed: bool,
        size: usize,
    },
    Word {
        width: usize,
    },
    Characters {
        width: usize,
    },
}

/// Reads the format, which is the second argument.
fn directives(call: &Call) -> Result<Vec<Directive>> {
    let (format, mut directives) = (call.string(1)?, Vec::new());
    let mut rest = &format[..];
    while let [first, after @ ..] = rest {
        let next = match first {
            b'%' => conversion(after, call.machine.memory.pointer_size()),
            _ if first.is_ascii_whitespace() => Some((Directive::Spaces, after)),
            _ => Some((Directive::Literal(*first), after)),
        };
        let Some((directive, after)) = next else {
            let message = format!("`{}` cannot read `{}`", call.name, rest.escape_ascii());
            return fail(ErrorKind::Unsupported, message);
        };
        directives.push(directive);
        rest = after;
    }
    Ok(directives)
}

/// The conversion that follows a `%`, and the rest of the format. A `long` has so many bytes.
fn conversion(format: &[u8], long: usize) -> Option<(Directive, &[u8])> {
    let digits = format.iter().take_while(|it| it.is_ascii_digit()).count();
    let stated = (digits > 0).then(|| number(format, 10, false).0 as usize);
    let (size, letter, rest) = match &format[digits..] {
        [b'h', b'h', letter, rest @ ..] => (1, letter, rest),
        [b'l', b'l', letter, rest @ ..] => (8, letter, rest),
        [b'h', letter, rest @ ..] => (2, letter, rest),
        [b'l' | b'z', letter @ (b'd' | b'i' | b'u' | b'o' | b'x'), rest @ ..] => {
            (long, letter, rest)
        }
        [letter, rest @ ..] => (4, letter, rest),
        [] => return None,
    };
    let width = stated.unwrap_or(usize::MAX);
    let integer = |base, signed| Directive::Integer { width, base, signed, size };
    let directive = match letter {
        b'd' => integer(10, true),
        b'i' => integer(0, true),
        b'u' => integer(10, false),
        b'o' => integer(8, false),
        b'x' | b'X' => integer(16, false),
        b's' => Directive::Word { width },
        b'c' => Directive::Characters { width: stated.unwrap_or(1) },
        _ => return None,
    };
    Some((directive, rest))
}

/// The bytes for each argument, or `None` if the text ends ahead of the first, and how much was
/// taken.
fn scan(directives: &[Directive], text: &[u8]) -> (Option<Vec<Vec<u8>>>, usize) {
    let (mut found, mut rest) = (Vec::new(), text);
    for &directive in directives {
        if !matches!(directive, Directive::Literal(_) | Directive::Characters { .. }) {
            rest = rest.trim_ascii_start();
        }
        let field = |width: usize| &rest[..width.min(rest.len())];
        let (bytes, length) = match directive {
            Directive::Spaces => continue,
            _ if rest.is_empty() && found.is_empty() => return (None, text.len()),
            Directive::Literal(byte) => (None, usize::from(rest.first() == Some(&byte))),
            Directive::Integer { width, base, signed, size } => {
                let (value, length) = number(field(width), base, signed);
                (Some(value.to_le_bytes()[..size].to_vec()), length)
            }
            Directive::Word { width } => {
                let length = field(width).iter().take_while(|it| !it.is_ascii_whitespace()).count();
                (Some([&rest[..length], &[0]].concat()), length)
            }
            Directive::Characters { width } => (Some(field(width).to_vec()), field(width).len()),
        };
        if length == 0 {
            break;
        }
        found.extend(bytes);
        rest = &rest[length..];
    }
    (Some(found), text.len() - rest.len())
}

fn assign(call: &mut Call, found: Option<Vec<Vec<u8>>>) -> Result<u64> {
    let Some(found) = found else { return Ok(EOF) };
    for (index, bytes) in found.iter().enumerate() {
        let to = call.arg(2 + index)?;
        call.memory().write_bytes(to, bytes)?;
    }
    Ok(found.len() as u64)
}
