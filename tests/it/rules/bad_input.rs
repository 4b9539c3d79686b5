//! Rule files that are wrong, odd or too big.

use rivus::rules::{self, Options};

use crate::common::{fixtures, seeds, snapshot};

#[test]
fn each_mistake_has_its_message() {
    let deep =
        format!("Pre: {}C{} == 0|%r = add %x, C|=>|%r = %x", "(".repeat(200), ")".repeat(200));
    let long = format!("%r = add %x, C|=>|%r = add %x, C{}", " + 1".repeat(600));
    let doubling: String = (0..40).map(|n| format!("%c{} = %c{n} + %c{n}|", n + 1)).collect();
    let doubling = format!("%r = add %x, C|=>|%c0 = C|{doubling}%r = add %x, %c40");
    let texts = [
        "%r = add %x, 0",
        "%r = add %x, 0|=>|%s = %x",
        "%r = add %x, 0|=>|%r = %y",
        "%r = add %x|=>|%r = %x",
        "%r = ad %x, 0|=>|%r = %x",
        "%r = and nsw %x, %x|=>|%r = %x",
        "%r = add i8 %x, i16 %y|=>|%r = %x",
        "%r = add i4 %x, 99|=>|%r = %x",
        "%r = add %x, C + 1|=>|%r = %x",
        "%r = icmp lt %x, %y|=>|%r = true",
        "%t = add %x, 1|%r = add %x, 0|=>|%r = %x",
        "Pre: isEven(C)|%r = add %x, C|=>|%r = %x",
        "Pre: C + 1|%r = add %x, C|=>|%r = %x",
        "%r = zext %x|=>|%r = %x",
        &deep,
        &long,
        &doubling,
    ];
    let message = |text: &&str| {
        let error = rules::parse("bad.opt", &text.replace('|', "\n")).unwrap_err();
        format!("{text:.60}\n  line {}: {}\n", error.line(), error.message())
    };
    snapshot("rules", "mistakes", &texts.iter().map(message).collect::<String>());
}

#[test]
fn line_ends_tabs_and_a_byte_order_mark_change_nothing() {
    let read = |text: &str| {
        let entries = rules::parse("a.opt", text).unwrap().into_iter();
        entries
            .map(|entry| (entry.line, entry.rule.map(|rule| rule.to_string())))
            .collect::<Vec<_>>()
    };
    for (_, text) in fixtures("rules/verify") {
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n").replace(" = ", "\t=\t"));
        assert_eq!(read(&saved), read(&text));
    }
}

#[test]
fn a_damaged_file_never_panics() {
    let texts: Vec<String> = fixtures("rules/verify")
        .into_iter()
        .flat_map(|(_, text)| text.split("\n\n").map(str::to_owned).collect::<Vec<_>>())
        .collect();
    let mut options = Options::default();
    (options.max_width, options.budget) = (3, 100);
    seeds(1000, |seed| {
        let [text, at, cut, from] = [0, 16, 32, 48].map(|shift| (seed >> shift) as u16 as usize);
        let words: Vec<&str> =
            texts[text % texts.len()].split_inclusive([' ', '\n', '(', ',']).collect();
        let at = at % words.len();
        let damaged =
            [&words[..at], &[words[from % words.len()]], &words[(at + cut % 3).min(words.len())..]]
                .concat()
                .concat();
        for rule in
            rules::parse("a.opt", &damaged).into_iter().flatten().flat_map(|entry| entry.rule)
        {
            rule.verify(&options).unwrap();
            rule.compose(&rule)
                .iter()
                .for_each(|(_, composite)| assert!(composite.to_string().contains("=>")));
        }
    });
}
