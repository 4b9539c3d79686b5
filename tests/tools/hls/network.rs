//! Random networks of loops that hand arrays and streams on, at uneven rates and latencies.

use std::fmt::Write;

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The values in a block. Every channel carries as many blocks.
const BLOCK: u32 = 12;

const TAIL: &str = "}
int main() {
  static unsigned in[64], out[1024];
  for (int i = 0; i < 64; i++) in[i] = i * 2654435761u >> 3;
  for (int call = 0; call < 4; call++) kernel(in, out, call == 1 ? 0 : 3 - call / 2);
  printf(\"%u\\n\", out[3]);
}
";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    InOrder,
    Backwards,
    Stream,
    /// A stream that gets only some of the values, and is read while it has any.
    Sparse,
}

struct Channel {
    kind: Kind,
    writer: u32,
    reader: u32,
}

/// The program for `seed`, with the top function `kernel`. It is C++ for an odd seed, and else C.
pub fn program(seed: u64) -> String {
    let (mut rng, is_cpp) = (ChaCha8Rng::seed_from_u64(seed), seed % 2 == 1);
    let tasks = rng.random_range(2..=5);
    let kinds = match is_cpp {
        true => [Kind::Stream, Kind::Stream, Kind::Stream, Kind::InOrder, Kind::Sparse],
        false => [Kind::InOrder, Kind::InOrder, Kind::InOrder, Kind::InOrder, Kind::Backwards],
    };
    let readers: Vec<u32> = (1..tasks).chain((1..tasks).filter(|_| rng.random_bool(0.6))).collect();
    let channel = |reader: u32| Channel {
        kind: *kinds.choose(&mut rng).unwrap(),
        writer: rng.random_range(0..reader),
        reader,
    };
    let channels: Vec<Channel> = readers.into_iter().map(channel).collect();

    let mut text =
        format!("#include <stdio.h>\n{}", if is_cpp { "#include <hls_stream.h>\n" } else { "" });
    text += "void kernel(const unsigned *__restrict in, unsigned *__restrict out, int n) {\n";
    text += if rng.random_bool(0.6) { "#pragma HLS dataflow\n" } else { "" };
    let (passes, blocks) =
        (*[1, 1, 3].choose(&mut rng).unwrap(), *["3", "n"].choose(&mut rng).unwrap());
    writeln!(text, "for (int pass = 0; pass < {passes}; pass++) {{").unwrap();
    for (number, channel) in channels.iter().enumerate() {
        match channel.kind {
            Kind::InOrder | Kind::Backwards => writeln!(text, "unsigned c{number}[3 * {BLOCK}];"),
            Kind::Stream | Kind::Sparse => writeln!(text, "hls::stream<unsigned> c{number};"),
        }
        .unwrap();
        if rng.random_bool(0.5) {
            let how = ["depth=1", "depth=2", "depth=3", "type=pipo"].choose(&mut rng).unwrap();
            writeln!(text, "#pragma HLS stream variable=c{number} {how}").unwrap();
        }
    }
    (0..tasks).for_each(|number| text += &task(&mut rng, number, &channels, blocks));
    // Only one task may write `out`, or they would all wait for each other.
    let sums = Vec::from_iter((0..tasks).map(|it| format!("x{it}"))).join(" + ");
    format!("{text}out[1000 + pass] = {sums};\n}}\n{TAIL}")
}

/// In each block, it takes a few values of one channel after another.
fn task(rng: &mut ChaCha8Rng, own: u32, channels: &[Channel], blocks: &str) -> String {
    let rounds = *[1, 2, 4, 6, 12, 12, 12].choose(rng).unwrap();
    let (burst, x) = (BLOCK / rounds, format!("x{own}"));
    let index = format!("{BLOCK} * b + {burst} * r + i");
    let mut steps = Vec::new();
    for (number, channel) in channels.iter().enumerate() {
        let value =
            ["#", "# ^ i", "# * in[i]", "# / (i + r + 3)"].choose(rng).unwrap().replace('#', &x);
        let step = match (channel.kind, channel.writer == own) {
            _ if own != channel.writer && own != channel.reader => continue,
            (Kind::InOrder | Kind::Backwards, true) => format!("c{number}[{index}] = {value};"),
            (Kind::Stream, true) => format!("c{number} << ({value});"),
            (Kind::Sparse, true) => format!("if (in[i + r] & 8) c{number} << ({value});"),
            (Kind::InOrder, false) => format!("{x} += c{number}[{index}] ^ i;"),
            (Kind::Backwards, false) => {
                format!("{x} += c{number}[{BLOCK} * {blocks} - 1 - ({index})] ^ i;")
            }
            (Kind::Stream, false) => format!("{x} += c{number}.read() ^ i;"),
            (Kind::Sparse, false) => {
                format!("if (r % 3 != 1 && !c{number}.empty()) {x} += c{number}.read() ^ i;")
            }
        };
        steps.push(step);
    }
    steps.extend((own == 0).then(|| format!("{x} += in[{index}];")));
    let is_last = channels.iter().all(|it| it.reader <= own);
    steps.extend(is_last.then(|| format!("out[100 * pass + {index}] = {x};")));
    steps.shuffle(rng);
    let repeat = format!("for (int i = 0; i < {burst}; i++) ");
    let body =
        steps.join(&if rng.random_bool(0.5) { format!("}}\n{repeat}{{") } else { "\n".to_owned() });
    let start =
        if own > 0 && rng.random_bool(0.12) { format!("x{}", own - 1) } else { "pass".to_owned() };
    let loops = format!("for (int b = 0; b < {blocks}; b++) for (int r = 0; r < {rounds}; r++)");
    format!("unsigned {x} = {start};\n{loops} {{\n{repeat}{{{body}}}\n}}\n")
}
