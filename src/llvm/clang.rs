//! Calls clang to turn a source file into LLVM IR.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs, io};

use super::Purpose;
use super::pragmas::{self, Pragma};

const HEADER: &str = include_str!("../../include/rivus.h");

/// The standard headers that are changed for [`Purpose::Execute`].
const STANDARD: [(&str, &str); 2] = [
    ("algorithm", include_str!("../../include/std/algorithm")),
    ("fstream", include_str!("../../include/std/fstream")),
];

/// The types of Vitis HLS, by the names under which they are included.
const VENDOR: [(&str, &str); 11] = {
    macro_rules! headers {
        ($($name:literal)*) => { [$(($name, include_str!(concat!("../../include/vendor/", $name)))),*] };
    }
    headers!("ap_int.h" "ap_fixed.h" "ap_axi_sdata.h" "hls_stream.h" "hls_vector.h"
        "ap/bits.h" "ap/int.h" "ap/parts.h" "ap/fixed.h" "ap/text.h" "etc/ap_utils.h")
};

/// `-O2` keeps clang from forbidding inlining and unrolling. The rest undoes all else that it
/// brings: LLVM's passes, the cleanup blocks of lifetime markers, and libc's inline variants,
/// which Apple's headers use unless they are told not to.
const FLAGS: &str = "-S -emit-llvm -O2 -Xclang -disable-llvm-passes \
    -Xclang -disable-lifetime-markers -U__OPTIMIZE__ -D__NO_INLINE__ -U_FORTIFY_SOURCE \
    -D_FORTIFY_SOURCE=0 -D_DONT_USE_CTYPE_INLINE_ \
    -fno-stack-protector -g -fdebug-compilation-dir=. -fno-discard-value-names \
    -Qunused-arguments -D__RIVUS__";

/// How to call clang. LLVM's own passes stay off, and `rivus.h` is always found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Clang {
    /// The program. By default it is `clang`, or else the newest `clang-NN`, on the `PATH`.
    pub path: Option<PathBuf>,
    /// The folders to search for headers.
    pub include_dirs: Vec<PathBuf>,
    /// The macros to define, as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Further arguments, which follow rivus's own. A `-std=` goes only to files of its language.
    pub arguments: Vec<String>,
    /// For [`Purpose::Execute`], `std::sort` and its kin take as many steps whatever the data is.
    pub purpose: Purpose,
}

/// Why clang gave no IR.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClangError {
    /// There is no clang on the `PATH`.
    #[error(
        "reading this file needs clang, and there is none on the PATH\n\
         Install it (`apt install clang`, `dnf install clang` or `brew install llvm`), or name \
         one with `--clang PATH`. Input in `.ll` or `.rvsdg` form needs no clang."
    )]
    NotFound,
    /// Clang could not be started.
    #[error("cannot run `{}`: {reason}", program.display())]
    #[non_exhaustive]
    Start {
        /// What was to be run.
        program: PathBuf,
        /// What the system said.
        reason: io::Error,
    },
    /// Clang refused the file.
    #[error("clang could not compile {}\n{}", file.display(), messages.trim_end())]
    #[non_exhaustive]
    Refused {
        /// The source file.
        file: PathBuf,
        /// What clang said.
        messages: String,
    },
}

impl Clang {
    /// The textual IR of `file`, which may be anything that clang reads, bitcode included.
    pub fn compile(&self, file: &Path) -> Result<String, ClangError> {
        self.compile_with_headers(file).map(|(text, _)| text)
    }

    /// Each `#pragma HLS` of a source `file` and its headers.
    pub fn pragmas(&self, file: &Path) -> Result<Vec<Pragma>, ClangError> {
        let preprocessed = self.with(&["-E", "-dD"]).compile(file)?;
        Ok(pragmas::find(&preprocessed, |text| {
            let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
            let copy = folder.path().join(file.file_name().unwrap_or_default());
            fs::write(&copy, text).map_err(|error| error.to_string())?;
            let clang = self.with(&["-w", "-g0", "-ferror-limit=0"]);
            clang.compile(&copy).map_err(|error| error.to_string())
        }))
    }

    fn with(&self, more: &[&str]) -> Clang {
        let arguments = self.arguments.iter().cloned().chain(more.iter().map(|&it| it.into()));
        Clang { arguments: arguments.collect(), ..self.clone() }
    }

    /// Like [`Clang::compile`], and also lists the headers that were read.
    pub fn compile_with_headers(&self, file: &Path) -> Result<(String, Vec<PathBuf>), ClangError> {
        let program = self.path.clone().or_else(find).ok_or(ClangError::NotFound)?;
        let (output, headers) =
            self.run(&program, file).map_err(|reason| ClangError::Start { program, reason })?;
        let mut messages = String::from_utf8_lossy(&output.stderr).into_owned();
        let is_text = !output.stdout.is_empty() && !output.stdout.contains(&0);
        if output.status.success() && is_text {
            return Ok((String::from_utf8_lossy(&output.stdout).into_owned(), headers));
        }
        if messages.is_empty() {
            messages = "It gave no IR. Does the file's extension name its language?".to_owned();
        }
        Err(ClangError::Refused { file: file.to_owned(), messages })
    }

    /// The headers that it finds unasked, by their paths in `include/`. A native build needs them.
    pub fn headers() -> impl Iterator<Item = (PathBuf, &'static str)> {
        let vendor = VENDOR.into_iter().map(|(name, text)| (Path::new("vendor").join(name), text));
        std::iter::once(("rivus.h".into(), HEADER)).chain(vendor)
    }

    fn run(&self, program: &Path, file: &Path) -> io::Result<(Output, Vec<PathBuf>)> {
        let headers = tempfile::Builder::new().prefix("rivus-include").tempdir()?;
        for (name, text) in Clang::headers() {
            let path = headers.path().join(name);
            fs::create_dir_all(path.parent().expect("it is in the folder"))?;
            fs::write(path, text)?;
        }
        if self.purpose == Purpose::Execute {
            STANDARD
                .iter()
                .try_for_each(|(name, text)| fs::write(headers.path().join(name), text))?;
        }
        let mut command = Command::new(program);
        // Xilinx's own headers compute on 64-bit words, and are not meant for synthesis.
        command.arg("-I").arg(headers.path().join("vendor"));
        // Without this, glibc's `isdigit` and its kin read tables.
        command.args((self.purpose == Purpose::Execute).then_some("-D__NO_CTYPE"));
        let list = headers.path().join("included.txt");
        fs::write(&list, "")?;
        command.args(FLAGS.split_whitespace());
        command.args(["-Xclang", "-header-include-file", "-Xclang"]).arg(&list);
        for folder in self.include_dirs.iter().map(PathBuf::as_path).chain([headers.path()]) {
            command.arg("-I").arg(folder);
        }
        for define in &self.defines {
            command.arg("-D").arg(define);
        }
        let extension = file.extension().and_then(|extension| extension.to_str());
        let is_c = matches!(extension, Some("c" | "h"))
            && !self.arguments.iter().any(|it| it.starts_with("-x"));
        let suits = |it: &&String| {
            !it.starts_with("-std=") || if it.contains("++") { !is_c } else { !is_cpp(extension) }
        };
        // Left to itself, clang precompiles a header.
        match extension {
            Some("h") => _ = command.arg("-xc"),
            Some("hh" | "hpp" | "hxx") => _ = command.arg("-xc++"),
            _ => {}
        }
        command.args(self.arguments.iter().filter(suits));
        // Clang would take these names for an option or a file of options.
        let is_odd = matches!(file.as_os_str().as_encoded_bytes(), [b'-' | b'@', ..]);
        let file = Path::new(if is_odd { "." } else { "" }).join(file);
        let output = command.args(["-o", "-"]).arg(file).stdin(Stdio::null()).output()?;
        let list = fs::read(list)?;
        Ok((output, String::from_utf8_lossy(&list).lines().map(PathBuf::from).collect()))
    }
}

fn is_cpp(extension: Option<&str>) -> bool {
    matches!(extension, Some("cpp" | "cc" | "cxx" | "C" | "c++" | "hh" | "hpp" | "hxx"))
}

fn find() -> Option<PathBuf> {
    let folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH")?).collect();
    let plain = format!("clang{}", env::consts::EXE_SUFFIX);
    let plain = folders.iter().map(|folder| folder.join(&plain)).find(|path| path.is_file());
    plain.or_else(|| {
        let entries = folders.iter().filter_map(|folder| folder.read_dir().ok()).flatten();
        let versions = entries.flatten().filter_map(|entry| {
            let version: u32 = entry.file_name().to_str()?.strip_prefix("clang-")?.parse().ok()?;
            Some((version, entry.path()))
        });
        versions.min_by_key(|&(version, _)| std::cmp::Reverse(version)).map(|(_, path)| path)
    })
}
