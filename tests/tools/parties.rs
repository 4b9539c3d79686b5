//! Real parties. `RIVUS_MP_SPDZ` names a folder with MP-SPDZ's machines built, and `--ignored`
//! runs the tests that need them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rivus::mpc;

/// The machine listens on every interface, so the parties get a network of their own.
const PARTIES: &str = r#"ip link set lo up
for party in $(seq $((PARTIES - 1))); do timeout 100 "$0" $party "$@" >/dev/null 2>&1 & done
timeout 100 "$0" 0 "$@"; status=$?; wait; exit $status"#;

pub struct Run {
    pub is_ok: bool,
    /// Party 0's standard output and standard error.
    pub printed: String,
    pub log: String,
}

impl Run {
    /// Party 0's rounds and the bytes that all parties have sent, as the machine reports them.
    pub fn cost(&self) -> (u64, u64) {
        let after = |words: &str| self.log.split_once(words).unwrap().1.split(' ').next().unwrap();
        let megabytes: f64 = after("Global data sent = ").parse().unwrap();
        (after("in ~").parse().unwrap(), (megabytes * 1e6).round() as u64)
    }
}

pub struct Parties {
    count: u32,
    machine: PathBuf,
    folder: tempfile::TempDir,
}

impl Parties {
    pub fn new(machine: &str) -> Parties {
        Parties::among(machine, 3)
    }

    pub fn among(machine: &str, count: u32) -> Parties {
        let built = PathBuf::from(
            std::env::var_os("RIVUS_MP_SPDZ").expect("RIVUS_MP_SPDZ names no folder"),
        );
        let folder = tempfile::tempdir().unwrap();
        let keys = Command::new(built.join("Scripts/setup-ssl.sh"))
            .arg(count.to_string())
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(keys.status.success());
        for part in ["Programs/Bytecode", "Programs/Schedules"] {
            fs::create_dir_all(folder.path().join(part)).unwrap();
        }
        Parties { count, machine: built.join(machine), folder }
    }

    pub fn run(&self, program: &mpc::Program, values: &[Vec<i64>], flags: &[&str]) -> Run {
        let write = |file: &str, contents: &[u8]| {
            fs::write(self.folder.path().join(file), contents).unwrap()
        };
        write("Programs/Bytecode/test-0.bc", program.bytecode());
        write("Programs/Schedules/test.sch", program.schedule("test").as_bytes());
        for (party, values) in values.iter().enumerate() {
            write(
                &format!("Input-P{party}-0"),
                values.iter().map(|value| format!("{value}\n")).collect::<String>().as_bytes(),
            );
        }
        let mut command = Command::new("unshare");
        command.env("PARTIES", self.count.to_string());
        command.args(["--net", "sh", "-c", PARTIES]).arg(&self.machine).args([
            "test",
            "-h",
            "127.0.0.1",
            "-IF",
            "Input",
        ]);
        let run = command.args(flags).current_dir(&self.folder).output().unwrap();
        let [printed, log] =
            [run.stdout, run.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { is_ok: run.status.success(), printed, log }
    }
}
