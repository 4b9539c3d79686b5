//! Loads the program that a command works on.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rivus::ir::{Graph, limits};
use rivus::llvm::Purpose;
use rivus::{Diagnostic, llvm, text};

use super::{Result, output, scratch};

type Parse = fn(&str, &str) -> std::result::Result<Graph, Box<Diagnostic>>;

/// The arguments that name a program.
#[derive(Clone, clap::Args)]
pub struct Input {
    /// A .ll or .rvsdg file, `-` for either on standard input, or anything that clang reads
    #[arg(value_name = "IN")]
    pub path: PathBuf,
    /// More such files, which are linked with it
    #[arg(value_name = "MORE", allow_negative_numbers = true)]
    pub more: Vec<PathBuf>,
    /// A folder in which clang looks for headers
    #[arg(short = 'I', value_name = "DIR", help_heading = "Clang")]
    include_dirs: Vec<PathBuf>,
    /// A macro for clang to define
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = "Clang")]
    defines: Vec<String>,
    /// The clang to run [default: the one on the PATH]
    #[arg(long, value_name = "PATH", help_heading = "Clang")]
    clang: Option<PathBuf>,
    /// A further argument for clang, such as -std=c++20 or --target=riscv32
    #[arg(
        long = "clang-arg",
        value_name = "ARG",
        allow_hyphen_values = true,
        help_heading = "Clang"
    )]
    clang_arguments: Vec<String>,
}

/// The text of one file, in a format that rivus reads.
struct Source {
    name: String,
    text: String,
    is_rvsdg: bool,
    /// Whether clang made it, so that the user has not seen it.
    is_compiled: bool,
}

impl Input {
    /// The program's graph. Warnings go to standard error.
    pub fn load(&self) -> Result<Graph> {
        self.load_by(text::parse, Purpose::Optimize)
    }

    /// Like [`Input::load`], but the nodes of a .rvsdg file know their lines, for later messages.
    pub fn load_with_lines(&self) -> Result<Graph> {
        self.load_by(text::parse_with_locations, Purpose::Optimize)
    }

    /// The same, for one side of a check.
    pub fn load_to_compare(&self) -> Result<Graph> {
        self.load_by(text::parse_with_locations, Purpose::Compare)
    }

    /// The same, for a program that is run or compiled, and never written out.
    pub fn load_to_execute(&self) -> Result<Graph> {
        self.load_by(text::parse_with_locations, Purpose::Execute)
    }

    /// The same program, with one more macro.
    pub fn defining(&self, name: &str) -> Input {
        let defines = [name.to_owned()].into_iter().chain(self.defines.clone()).collect();
        Input { defines, ..self.clone() }
    }

    /// Like [`Input::load`], for a program that is looked at as a back end would see it.
    pub fn load_to_analyze(&self) -> Result<Graph> {
        self.load_by(text::parse, Purpose::Execute)
    }

    fn load_by(&self, parse: Parse, purpose: Purpose) -> Result<Graph> {
        let paths = [&self.path].into_iter().chain(&self.more);
        let mut sources: Vec<Source> =
            paths.map(|it| self.source(it, purpose)).collect::<Result<_>>()?;
        for source in sources.iter_mut().filter(|source| source.is_rvsdg) {
            let graph = parse(&source.name, &source.text)?;
            if self.more.is_empty() {
                return Ok(graph);
            }
            (source.text, source.is_compiled) = (llvm::write(&graph)?, true);
        }
        let shown = |problem: &Diagnostic| {
            let is_compiled = sources.iter().any(|it| it.is_compiled && it.name == problem.file());
            if is_compiled { problem.in_source() } else { problem.to_string() }
        };
        let files: Vec<(&str, &str)> = sources.iter().map(|it| (&*it.name, &*it.text)).collect();
        let module = llvm::read_all(&files, purpose).map_err(|error| shown(&error))?;
        module.warnings.iter().for_each(|warning| output::warn(shown(warning)));
        Ok(module.graph)
    }

    fn source(&self, path: &Path, purpose: Purpose) -> Result<Source> {
        let (name, extension) = (path.display().to_string(), extension(path));
        Ok(match extension.as_deref() {
            Some(format @ ("rvsdg" | "ll")) => {
                Source { name, text: read(path)?, is_rvsdg: format == "rvsdg", is_compiled: false }
            }
            _ if path == "-" => {
                let (name, text) = ("<stdin>".to_owned(), read(path)?);
                Source { name, is_rvsdg: has_version_line(&text), text, is_compiled: false }
            }
            _ => Source {
                name,
                text: self.compile(path, purpose)?,
                is_rvsdg: false,
                is_compiled: true,
            },
        })
    }

    /// Each `#pragma HLS` in the sources that clang reads.
    pub fn pragmas(&self) -> Result<Vec<llvm::Pragma>> {
        let is_source = |path: &&PathBuf| {
            **path != *"-" && !matches!(extension(path).as_deref(), Some("rvsdg" | "ll" | "bc"))
        };
        let (clang, mut all) = (self.clang(Purpose::Execute), Vec::new());
        for path in [&self.path].into_iter().chain(&self.more).filter(is_source) {
            all.extend(clang.pragmas(path)?);
        }
        Ok(all)
    }

    fn clang(&self, purpose: Purpose) -> llvm::Clang {
        let mut clang = llvm::Clang::default();
        clang.path.clone_from(&self.clang);
        clang.include_dirs.clone_from(&self.include_dirs);
        clang.defines.clone_from(&self.defines);
        clang.arguments.clone_from(&self.clang_arguments);
        clang.purpose = purpose;
        clang
    }

    fn compile(&self, path: &Path, purpose: Purpose) -> Result<String> {
        fs::metadata(path).map_err(|error| unreadable(path, error))?;
        scratch::open()?;
        let (text, headers) = self.clang(purpose).compile_with_headers(path)?;
        headers.iter().map(PathBuf::as_path).chain([path]).for_each(output::protect);
        Ok(text)
    }
}

/// In lower case, since some systems pay no heed to it.
pub fn extension(path: &Path) -> Option<String> {
    Some(path.extension()?.to_string_lossy().to_lowercase())
}

/// Both formats have `;` comments, and no LLVM IR starts with this word.
fn has_version_line(text: &str) -> bool {
    let mut lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']).map(str::trim_start);
    lines
        .find(|line| !line.is_empty() && !line.starts_with(';'))
        .is_some_and(|line| line.starts_with("rvsdg"))
}

fn unreadable(path: &Path, error: io::Error) -> String {
    format!("cannot read {}: {error}", path.display())
}

/// The text of a file, or of standard input for `-`.
pub fn read(path: &Path) -> Result<String> {
    output::protect(if path == "-" { Path::new("/dev/stdin") } else { path });
    let limit = limits::INPUT_BYTES as u64;
    let mut bytes = Vec::new();
    let length = if path == "-" {
        io::stdin().take(limit + 1).read_to_end(&mut bytes).map(|length| length as u64)
    } else {
        File::open(path).and_then(|file| match file.metadata()?.len() {
            length if length > limit => Ok(length),
            _ => file.take(limit + 1).read_to_end(&mut bytes).map(|length| length as u64),
        })
    };
    match length {
        Ok(length) if length <= limit => decode(bytes).map_err(|problem| {
            format!("{} is not text in UTF-8: {problem}", path.display()).into()
        }),
        Ok(_) => {
            Err(format!("{} is longer than the limit of {limit} bytes", path.display()).into())
        }
        Err(error) => Err(unreadable(path, error).into()),
    }
}

/// The text that `bytes` are, or what is wrong with them. As in LLVM, a comment may hold any byte.
fn decode(bytes: Vec<u8>) -> std::result::Result<String, String> {
    match bytes[..] {
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
            return Err("it is LLVM bitcode, which is read if the file's name ends in .bc".into());
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => return Err("it is in UTF-16".into()),
        _ => {}
    }
    String::from_utf8(bytes).or_else(|error| {
        for (line, number) in error.as_bytes().split(|&byte| byte == b'\n').zip(1..) {
            let Some(chunk) = line.utf8_chunks().next() else { continue };
            let mut outside_strings = chunk.valid().split('"').step_by(2);
            if let [byte, ..] = chunk.invalid()
                && !outside_strings.any(|part| part.contains(';'))
            {
                let column = chunk.valid().chars().count() + 1;
                return Err(format!("line {number}, column {column} has the byte {byte:#04x}"));
            }
        }
        Ok(String::from_utf8_lossy(error.as_bytes()).into_owned())
    })
}
