//! Puts text into pictures: measures it, shortens it, and keeps it from becoming markup.

use std::fmt::{self, Display, Write};

use unicode_width::UnicodeWidthStr;

/// `text` as the contents of an XML element or of a quoted attribute.
pub(super) fn escaped(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        text.chars().try_for_each(|c| match c {
            '&' | '<' | '>' | '\'' | '"' => write!(f, "&#{};", u32::from(c)),
            c => write_visibly(f, c),
        })
    })
}

/// A line of text that stands at this place.
pub(super) fn label(class: &str, (x, y): (i32, i32), text: &str) -> String {
    format!("<text class='{class}' x='{x}' y='{y}'>{}</text>\n", escaped(text))
}

/// Spells out the characters that XML does not allow in any form.
pub(super) fn write_visibly(f: &mut fmt::Formatter<'_>, c: char) -> fmt::Result {
    match c {
        '\n' => f.write_char(c),
        '\0'..' ' | '\u{fffe}' | '\u{ffff}' => write!(f, "U+{:04X}", u32::from(c)),
        c => f.write_char(c),
    }
}

/// `text`, with an ellipsis for all that follows its first `most` characters.
pub(super) fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The pixels that `text` takes in the pictures' font, which has a fixed pitch.
pub(super) fn width(text: &str) -> i32 {
    (text.width() * 29).div_ceil(4) as i32
}
