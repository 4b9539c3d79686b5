//! What `rivus analyze` prints.

use serde_json::Value;

use crate::common::{each_fixture, rivus, snapshot};

#[test]
fn reports_match_their_snapshots() {
    each_fixture("analyze", |path, _| {
        let output = rivus(&["analyze", "-p", "dne", path.to_str().unwrap()]);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    });
}

#[test]
fn short_loops_are_listed_as_json_instead_of_unrolled() {
    let output = rivus(&["analyze", "--json", "fixtures/analyze/short.rvsdg"]);
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["fork_joins"][0]["function"], "sum");
    assert_eq!(report["fork_joins"][0]["count"], 3);
    snapshot("analyze", "short-json", &String::from_utf8(output.stdout).unwrap());
}

#[test]
fn a_missing_file_is_an_error() {
    let output = rivus(&["analyze", "missing.rvsdg"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("missing.rvsdg"));
}
