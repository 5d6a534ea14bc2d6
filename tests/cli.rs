//! The commands that need no plugin, run as a user would.
#![cfg(feature = "cli")]

use std::fs;
use std::process::{Command, Stdio};

use rstest::rstest;

const DENSE: &str = "examples/dense.pbtxt";

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tf2hlo"));
    command.args(arguments);
    command
}

/// The exit status, standard output and standard error.
fn run(arguments: &[&str]) -> (Option<i32>, String, String) {
    let output = command(arguments).output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stdout).into(), String::from_utf8(output.stderr).unwrap())
}

fn compile(flags: &[&str]) -> (String, String) {
    let (status, out, err) = run(&[&["compile", DENSE], flags].concat());
    assert_eq!(status, Some(0), "{err}");
    (out, err)
}

#[test]
fn says_what_it_chose() {
    let (text, notes) = compile(&["--batch", "8"]);
    assert!(text.contains(r#"op_name="dense/MatMul""#), "{text}");
    assert_eq!(notes, "note: feeding \"x\" as f32[8,3]\nnote: fetching \"probabilities\", which is f32[8,2]\n");
}

#[rstest]
#[case(&["--feed", "x=5,3"], "f32[5,2]")]
#[case(&["--feed", "x:0=f32[5,3]"], "f32[5,2]")]
#[case(&["--feed", "x=<=5,3"], "f32[<=5,2]")]
#[case(&["--feed", "dense/MatMul=7,2"], "f32[7,2] parameter(0)")]
#[case(&["--const", "x=[[1, 2, 4]]", "--fetch", "dense/MatMul:0"], "1.5, 5.5")]
fn feeds_and_constants(#[case] flags: &[&str], #[case] expected: &str) {
    let (text, _) = compile(flags);
    assert!(text.contains(expected), "{text}");
}

#[rstest]
#[case::row_major("False", [1.0, 2.0, 4.0, 0.0, 0.0, 0.0])]
#[case::column_major("True", [1.0, 0.0, 2.0, 0.0, 4.0, 0.0])]
fn a_constant_comes_from_a_numpy_file(#[case] fortran: &str, #[case] values: [f64; 6]) {
    let folder = tempfile::tempdir().unwrap();
    let header = format!("{:<117}\n", format!("{{'descr': '<f8', 'fortran_order': {fortran}, 'shape': (2, 3), }}"));
    let file = folder.path().join("x.npy");
    fs::write(
        &file,
        [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &values.map(f64::to_le_bytes).concat()].concat(),
    )
    .unwrap();
    let (text, _) = compile(&["--const", &format!("x={}", file.display()), "--fetch", "dense/MatMul"]);
    assert!(text.contains("1.5, 5.5"), "{text}");
}

#[rstest]
fn a_config_gives_the_same_as_flags(#[values("\n", "\r\n")] line_end: &str, #[values("", "\u{feff}")] mark: &str) {
    let lines = [
        "# Five rows.",
        r#"feed { id { node_name: "x" } shape { dim { size: 5 } dim { size: 3 } } }"#,
        r#"fetch { id { node_name: "probabilities" } }"#,
    ];
    let config = tempfile::NamedTempFile::new().unwrap();
    fs::write(&config, format!("{mark}{}", lines.join(line_end))).unwrap();
    assert_eq!(compile(&["--config", config.path().to_str().unwrap()]), (compile(&["--batch", "5"]).0, String::new()));
}

#[rstest]
#[case(&[], &["dense.pbtxt", "[?,3]", "--batch SIZE, or --feed x=SIZE,3"])]
#[case(&["--batch", "1", "--fetch", "probabilites"], &[r#"did you mean "probabilities"?"#])]
#[case(&["--feed", "x=5,4"], &[r#"node "x" (Placeholder)"#, "[?,3]", "f32[5,4]"])]
#[case(&["--feed", "x=s32[5,3]"], &["float32", "s32[5,3]"])]
#[case(&["--feed", "dense/MatMul=7,3"], &[r#"node "dense/BiasAdd" (BiasAdd)"#, "inputs: f32[7,3], f32[2]"])]
#[case(&["--batch", "1", "-o", "absent/"], &["cannot write absent/"])]
#[case(&["--signature", "serve"], &["nor any other"])]
#[case(&["--feed", "x=five"], &[r#""five" is no size"#])]
#[case(&["--const", "x=[[1,2],[3]]"], &["rectangular"])]
#[case(&["--batch", "1", "--fetch", "probabilities:1"], &["has no output 1"])]
fn errors_name_the_cause_and_the_way_out(#[case] flags: &[&str], #[case] expected: &[&str]) {
    let (status, out, err) = run(&[&["compile", DENSE], flags].concat());
    assert_eq!((status, out.as_str()), (Some(1), ""));
    assert!(expected.iter().all(|part| err.contains(part)), "{err}");
}

#[test]
fn a_dash_names_standard_output() {
    assert!(compile(&["--batch", "1", "-o", "-"]).0.starts_with("HloModule"));
}

#[test]
fn a_failure_leaves_an_earlier_file_whole_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("out.hlo");
    fs::write(&file, "earlier").unwrap();
    assert_eq!(run(&["compile", DENSE, "-o", file.to_str().unwrap()]).0, Some(1));
    assert_eq!(fs::read_to_string(&file).unwrap(), "earlier");

    compile(&["--batch", "1", "-o", file.to_str().unwrap()]);
    assert_eq!(fs::read_to_string(&file).unwrap(), compile(&["--batch", "1"]).0);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn large_constants_are_elided_only_when_asked() {
    let rows = format!("x={:?}", (0..100).map(|row| [row, 1, 2]).collect::<Vec<_>>());
    assert!(!compile(&["--const", &rows]).0.contains("..."));
    let (text, notes) = compile(&["--const", &rows, "--elide"]);
    assert!(text.contains("...") && notes.contains("elided"), "{text}{notes}");
}

#[test]
fn a_closed_pipe_is_quiet() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let flags = ["compile", DENSE, "--feed", "x=1,3", "--fetch", "probabilities"];
    let output = command(&flags).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn a_closed_pipe_does_not_lose_the_other_files() {
    let (folder, (reader, writer)) = (tempfile::tempdir().unwrap(), std::io::pipe().unwrap());
    drop(reader);
    let manifest = folder.path().join("m.json");
    let mut compile = command(&["compile", DENSE, "--batch", "1", "--manifest", manifest.to_str().unwrap()]);
    assert!(compile.stdout(writer).output().unwrap().status.success() && manifest.is_file());
}

#[rstest]
#[case("compile model.pbtxt --batch 1 -o ./model.pbtxt", "both the model and -o")]
#[case("compile model.pbtxt --batch 1 -o out --weights ./out", "both -o and --weights")]
#[case("run model.pbtxt --const x=[[1,2,3]] -o out.npz --expect out.npz", "both --expect and -o")]
fn no_output_replaces_an_input_or_another_output(#[case] line: &str, #[case] cause: &str) {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(DENSE, folder.path().join("model.pbtxt")).unwrap();
    let output = command(&Vec::from_iter(line.split(' '))).current_dir(&folder).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && message.contains(cause), "{message}");
    assert_eq!(fs::read(folder.path().join("model.pbtxt")).unwrap(), fs::read(DENSE).unwrap());
}

#[test]
fn ops_are_listed_from_the_kernels_records() {
    assert!(run(&["ops"]).1.lines().any(|line| line == "Conv2D"));
    let records: Vec<serde_json::Value> = serde_json::from_str(&run(&["ops", "--json"]).1).unwrap();
    assert_eq!(records.iter().find(|record| record["op"] == "Split").unwrap()["outputs"][0]["length"], "num_split");
    let page = fs::read_to_string("docs/ops.md").unwrap();
    assert!(run(&["ops", "--markdown"]).1.lines().eq(page.lines()), "run: tf2hlo ops --markdown > docs/ops.md");
}

#[test]
fn weights_and_a_manifest_are_written_beside_the_module() {
    let folder = tempfile::tempdir().unwrap();
    let [module, weights, manifest] =
        ["m.pb", "w.safetensors", "m.json"].map(|name| folder.path().join(name).display().to_string());
    let flags = ["--batch", "8", "--format", "proto", "-o", &module, "--weights", &weights, "--manifest", &manifest];
    assert_eq!(run(&[&["compile", "tests/models/keras_model"], &flags[..]].concat()).0, Some(0));
    let manifest: serde_json::Value = serde_json::from_slice(&fs::read(manifest).unwrap()).unwrap();
    let weights = fs::read(weights).unwrap();
    let weights = safetensors::SafeTensors::deserialize(&weights).unwrap();
    let stored = &manifest["parameters"].as_array().unwrap()[1..];
    assert!(stored.len() == 4 && stored.iter().all(|entry| weights.tensor(entry["name"].as_str().unwrap()).is_ok()));
}

#[test]
fn inspect_ends_with_the_command_to_type() {
    let (_, text, _) = run(&["inspect", "tests/models/keras_model"]);
    assert!(
        text.contains("\"x\": float32[?,3]") && text.ends_with("tests/models/keras_model --batch 1 -o model.hlo\n"),
        "{text}"
    );
    let report: serde_json::Value = serde_json::from_str(&run(&["inspect", DENSE, "--json"]).1).unwrap();
    assert_eq!(report["inputs"][0]["shape"], serde_json::json!([null, 3]));
}

#[test]
fn completions_know_the_flags() {
    assert!(run(&["completions", "bash"]).1.contains("--checkpoint"));
}

/// A doc comment on a group of flags would replace the summary of each command that takes them.
#[rstest]
#[case("compile", "Compile a model to")]
#[case("run", "Run a model")]
#[case("build", "Compile a model with XLA")]
#[case("inspect", "Show what")]
fn help_starts_with_the_commands_summary(#[case] command: &str, #[case] summary: &str) {
    assert!(run(&[command, "--help"]).1.starts_with(summary));
}
