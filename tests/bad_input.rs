//! Damaged, foreign and outsized models, given to the `compile` command under a memory cap of 2 GiB.
#![cfg(feature = "cli")]

use std::fs;
use std::process::Command;

use rstest::rstest;
use tf2hlo::builder::MAX_NESTING;

/// In the oldest graphs, a scalar's shape means an unknown one.
const VERSION: &str = "versions { producer: 2474 }";

/// The exit status, standard output and standard error.
fn run(command: &str, model: impl AsRef<[u8]>, flags: &[&str]) -> (Option<i32>, String, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("model.pb"), model).unwrap();
    let program = env!("CARGO_BIN_EXE_tf2hlo");
    let mut process = Command::new(if cfg!(target_os = "linux") { "sh" } else { program });
    if cfg!(target_os = "linux") {
        process.args(["-c", r#"ulimit -v 2097152 && exec "$0" "$@""#, program]);
    }
    let output = process.args([command, "model.pb"]).args(flags).current_dir(&folder).output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stdout).into(), String::from_utf8(output.stderr).unwrap())
}

/// Checks that the model is refused in a short message, which names the file and has each of the phrases.
fn assert_refused(model: impl AsRef<[u8]>, phrases: &[&str]) {
    let (status, out, err) = run("compile", model, &["--fetch", "y"]);
    assert_eq!((status, &*out), (Some(1), ""), "{err}");
    assert!(err.starts_with("error: model.pb") && err.len() < 8000, "{err}");
    phrases.iter().for_each(|phrase| assert!(err.contains(phrase), "no {phrase:?} in {err}"));
}

fn compiled(model: impl AsRef<[u8]>) -> String {
    let (status, out, err) = run("compile", model, &["--fetch", "y"]);
    assert_eq!(status, Some(0), "{err}");
    out
}

fn attr(key: &str, value: &str) -> String {
    format!(r#"attr {{ key: "{key}" value {{ {value} }} }} "#)
}

fn node(name: &str, op: &str, inputs: &[&str], attrs: &str) -> String {
    format!("node {{ name: \"{name}\" op: \"{op}\" input: {inputs:?} {attrs} }}\n")
}

fn float(name: &str, op: &str, inputs: &[&str]) -> String {
    node(name, op, inputs, &attr("T", "type: DT_FLOAT"))
}

fn placeholder(name: &str, dtype: &str) -> String {
    node(name, "Placeholder", &[], &(attr("dtype", &format!("type: {dtype}")) + &attr("shape", "shape {}")))
}

/// A graph with the scalar input `x`.
fn on_x(nodes: impl IntoIterator<Item = String>) -> String {
    placeholder("x", "DT_FLOAT") + &nodes.into_iter().collect::<String>() + VERSION
}

fn constant(name: &str, dtype: &str, dims: &[i64], values: &str) -> String {
    let dims: String = dims.iter().map(|size| format!("dim {{ size: {size} }} ")).collect();
    let tensor = format!("tensor {{ dtype: {dtype} tensor_shape {{ {dims} }} {values} }}");
    node(name, "Const", &[], &(attr("dtype", &format!("type: {dtype}")) + &attr("value", &tensor)))
}

/// A length-delimited field of the binary format, of under 128 bytes.
fn field(number: u8, content: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, content.len() as u8], content].concat()
}

/// The binary graph of a scalar `y` of zero, with `extra` at the end of each message.
fn binary(extra: &[u8]) -> Vec<u8> {
    let message = |number, parts: &[&[u8]]| field(number, &[&parts.concat(), extra].concat());
    let dtype = message(5, &[&field(1, b"dtype"), &message(2, &[b"\x30\x01"])]);
    let value = message(5, &[&field(1, b"value"), &message(2, &[&message(8, &[b"\x08\x01"])])]);
    [&message(1, &[&field(1, b"y"), &field(2, b"Const"), &dtype, &value]), extra].concat()
}

#[rstest]
#[case::empty(b"", &["the file is empty"])]
#[case::blank(b" \n# Nothing.\n", &["no nodes"])]
#[case::cut_text(b"node {\n  name: \"y\"\n  attr { key", &["line 3"])]
#[case::nul(b"node {\n\0 }", &["line 2", "a NUL"])]
#[case::colour_codes(b"\x1b[1mnode {}", &["line 1", r"'\u{1b}'"])]
#[case::utf_16(b"\xff\xfen\0o\0d\0e\0", &["UTF-16", "save the file as UTF-8"])]
#[case::unmarked_utf_16(b"n\0o\0d\0e\0", &["UTF-16"])]
#[case::built(b"\x89tf2hloX\x01\0\0\0", &["a built file", "tf2hlo run"])]
#[case::h5(b"\x89HDF\r\n\x1a\n\0\0", &["Keras .h5", ".export("])]
#[case::keras(b"PK\x03\x04\x14\0", &[".keras", ".export("])]
#[case::tflite(b"\x1c\0\0\0TFL3\x14\0", &["TFLite", "SavedModel"])]
#[case::onnx(b"\x08\x08\x12\x07pytorch", &["ONNX", "SavedModel"])]
#[case::lfs(b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", &["Git LFS", "git lfs pull"])]
fn a_file_that_is_no_model(#[case] content: &[u8], #[case] phrases: &[&str]) {
    assert_refused(content, phrases);
}

#[test]
fn a_binary_file_cut_anywhere() {
    let whole = binary(b"");
    (5..whole.len()).for_each(|length| assert_refused(&whole[..length], &["cut short"]));
}

#[rstest]
#[case::cycle(&[float("a", "Neg", &["y"]), float("y", "AddV2", &["x", "a"])], &["cycle", r#""y""#])]
#[case::own_input(&[float("y", "Neg", &["y"])], &["cycle", r#""y""#])]
#[case::control_cycle(&[float("a", "NoOp", &["^y"]), float("y", "Neg", &["x", "^a"])], &["cycle", r#""y""#])]
#[case::missing_node(&[float("y", "Neg", &["w"])], &[r#"node "y""#, r#""w""#, "missing"])]
#[case::duplicate_node(&[float("y", "Neg", &["x"]), float("y", "Abs", &["x"])], &[r#"two nodes are named "y""#])]
#[case::too_few_inputs(&[float("y", "AddV2", &["x"])], &[r#"node "y" (AddV2)"#, "has 1 input"])]
#[case::too_many_inputs(&[float("y", "Neg", &["x", "x"])], &[r#"node "y" (Neg)"#, "got 2"])]
#[case::output_index(&[float("a", "Neg", &["x"]), float("y", "Neg", &["a:7"])], &[r#"node "y""#, r#""a" has no output 7"#])]
#[case::huge_output_index(&[float("y", "Neg", &["x:99999999999999999999"])], &[r#"node "y""#, "x:9999"])]
#[case::short_tensor(&[constant("y", "DT_FLOAT", &[3], r#"tensor_content: "1234""#)], &[r#"node "y""#, "f32[3]", "12"])]
#[case::overflow(&[constant("y", "DT_FLOAT", &[1 << 40, 1 << 40], "")], &[r#"node "y""#, "overflows"])]
#[case::negative_size(&[constant("y", "DT_FLOAT", &[-2], "")], &[r#"node "y""#, "negative"])]
#[case::rank(&[constant("y", "DT_FLOAT", &[1; 65], "")], &[r#"node "y""#, "limit of 64"])]
#[case::long_list_in_a_message(
    &[constant("order", "DT_INT32", &[1 << 20], ""), float("y", "Transpose", &["x", "order"])],
    &[r#"node "y" (Transpose)"#],
)]
fn a_malformed_graph(#[case] nodes: &[String], #[case] phrases: &[&str]) {
    assert_refused(on_x(nodes.iter().cloned()), phrases);
}

#[rstest]
#[case::known_fields("node { attr { value { ", "func { attr { value { ")]
#[case::unknown_fields("", "zzzzzz { ")]
#[case::unknown_lists("", "zzzzzz: [ { ")]
fn text_nested_without_end(#[case] start: &str, #[case] repeated: &str) {
    assert_refused(start.to_owned() + &repeated.repeat(100_000), &["line 1", "limit of 100"]);
}

#[test]
fn binary_groups_nested_without_end() {
    assert_refused([binary(b""), vec![15 << 3 | 3; 1 << 20]].concat(), &["no GraphDef"]);
}

#[test]
fn unknown_fields_are_skipped() {
    let expected = compiled(binary(b""));
    // Field 100 as a varint, eight bytes, a message and four bytes.
    for newer in [&b"\xa0\x06\x01"[..], b"\xa1\x0612345678", b"\xa2\x06\x02\x08\x01", b"\xa5\x061234"] {
        assert_eq!(compiled(binary(newer)), expected);
    }

    let newer = r#"quantum: 7 provenance { by: "someone" steps: [1, 2.5, -inf] extra < kind: NEW > }"#;
    assert_eq!(
        compiled(constant("y", "DT_FLOAT", &[], newer).replace(" op:", &format!(" {newer} op:")) + newer),
        expected
    );
}

#[rstest]
#[case::windows("\u{feff}", "\r\n")]
#[case::carriage_returns("", "\r")]
fn text_from_other_editors(#[case] mark: &str, #[case] line_end: &str) {
    let text = "# A sine.\n".to_owned() + &on_x([float("y", "Sin", &["x"])]);
    assert_eq!(compiled(mark.to_owned() + &text.replace('\n', line_end)), compiled(text));
}

#[test]
fn an_empty_config() {
    let config = tempfile::NamedTempFile::new().unwrap();
    let (status, _, err) = run("compile", binary(b""), &["--config", config.path().to_str().unwrap()]);
    assert!(status == Some(1) && err.contains("the config is empty"), "{err}");
}

#[test]
fn a_long_chain_compiles() {
    const LENGTH: usize = 100_000;
    let links = (1..=LENGTH).map(|index| float(&format!("n{index}"), "Sin", &[&format!("n{}", index - 1)]));
    let ends = [float("n0", "Identity", &["x"]), float("y", "Identity", &[&format!("n{LENGTH}")])];
    assert_eq!(compiled(on_x(links.chain(ends))).matches(" sine(").count(), LENGTH);
}

#[rstest]
#[case::zeros("")]
#[case::splat("float_val: 2")]
#[case::repeated_last("float_val: [1, 2]")]
fn billions_of_equal_elements_compile(#[case] values: &str) {
    let text = compiled(on_x([constant("c", "DT_FLOAT", &[1 << 16, 1 << 17], values), float("y", "Mul", &["x", "c"])]));
    assert!(text.contains("f32[65536,131072]") && text.len() < 2000, "{text}");
}

#[test]
fn a_pool_that_outgrows_any_array_is_refused() {
    let list = |key, items| attr(key, &format!("list {{ i: [{items}] }}"));
    let window = list("ksize", "1, 3, 3, 1") + &list("strides", "1, 1, 1, 1") + &attr("padding", "s: 'EXPLICIT'");
    let padding = list("explicit_paddings", "0, 0, 2000000000, 2000000000, 1, 1, 0, 0");
    let images = constant("x", "DT_FLOAT", &[1_000_000, 4, 1_000_000, 1], "float_val: 1");
    assert_refused(images + &node("y", "MaxPool", &["x"], &(window + &padding)), &["MaxPool", "overflows"]);
}

/// The function `f{level}` from a float `x` to its last node, which is `y`.
fn function(level: usize, nodes: &str, output: &str) -> String {
    let argument = |role, name| format!(r#"{role}_arg {{ name: "{name}" type: DT_FLOAT }}"#);
    let signature =
        format!(r#"signature {{ name: "f{level}" {} {} }}"#, argument("input", "x"), argument("output", "r"));
    let nodes = nodes.replace("node {", "node_def {");
    format!("function {{ {signature} {nodes} ret {{ key: \"r\" value: \"y:{output}:0\" }} }}\n")
}

fn functional(name: &str, op: &str, inputs: &[&str], callees: &[(&str, usize)]) -> String {
    let types = ["Tin", "Tout", "T"].map(|key| attr(key, "list { type: DT_FLOAT }"));
    let callees = callees.iter().map(|(key, level)| attr(key, &format!(r#"func {{ name: "f{level}" }}"#)));
    node(name, op, inputs, &types.into_iter().chain(callees).collect::<String>())
}

fn call(name: &str, input: &str, level: usize) -> String {
    functional(name, "PartitionedCall", &[input], &[("f", level)])
}

/// A graph in which `f0` is a sine, and each level above it is `body` of the level below.
fn tower(depth: usize, body: impl Fn(usize) -> String) -> String {
    let functions: String = (1..depth).map(|level| function(level, &body(level - 1), "output")).collect();
    let bottom = function(0, &float("y", "Sin", &["x"]), "y");
    on_x([call("y", "x", depth - 1), format!("library {{ {bottom} {functions} }}")])
}

fn nested_calls(depth: usize) -> String {
    tower(depth, |below| call("y", "x", below))
}

fn nested_ifs(depth: usize) -> String {
    tower(depth, |below| functional("y", "If", &["x", "x"], &[("then_branch", below), ("else_branch", 0)]))
}

/// Each loop runs while its value is not zero.
fn nested_whiles(depth: usize) -> String {
    tower(depth, |below| functional("y", "While", &["x"], &[("body", below), ("cond", 0)]))
}

/// The nodes from `x` to `y` of TensorFlow 1's conditionals, each inside the true branch of the one before.
fn switches(depth: usize, predicate: impl Fn(usize) -> String, innermost: impl Fn(&str, &str) -> String) -> String {
    let value = |level: usize| if level == 0 { "x".to_owned() } else { format!("s{}:1", level - 1) };
    let merge = |level: usize| if level == 0 { "y".to_owned() } else { format!("m{level}") };
    let level = |level: usize| {
        predicate(level)
            + &float(&format!("s{level}"), "Switch", &[&value(level), &format!("p{level}")])
            + &node(&merge(level), "Merge", &[&format!("s{level}:0"), &merge(level + 1)], &attr("N", "i: 2"))
    };
    (0..depth).map(level).collect::<String>() + &innermost(&merge(depth), &value(depth))
}

fn nested_switches(depth: usize) -> String {
    let predicate = |level| placeholder(&format!("p{level}"), "DT_BOOL");
    on_x([switches(depth, predicate, |name, input| float(name, "Sin", &[input]))])
}

/// TensorFlow 1's loops, each in the body of the one before.
fn nested_frames(depth: usize) -> String {
    let level = |level: usize| {
        let [enter, merge, test, cond, switch, next, exit] =
            ["enter", "merge", "test", "cond", "switch", "next", "exit"].map(|role| format!("{role}{level}"));
        let input = if level == 0 { "x".to_owned() } else { format!("switch{}:1", level - 1) };
        [
            node(&enter, "Enter", &[&input], &attr("frame_name", &format!(r#"s: "frame{level}""#))),
            node(&merge, "Merge", &[&enter, &next], &attr("N", "i: 2")),
            float(&test, "IsFinite", &[&merge]),
            float(&cond, "LoopCond", &[&test]),
            float(&switch, "Switch", &[&merge, &cond]),
            float(&next, "NextIteration", &[&format!("exit{}", level + 1)]),
            float(&exit, "Exit", &[&switch]),
        ]
    };
    let ends =
        [float(&format!("exit{depth}"), "Sin", &[&format!("switch{}:1", depth - 1)]), float("y", "Neg", &["exit0"])];
    on_x((0..depth).flat_map(level).chain(ends))
}

#[rstest]
#[case::calls(nested_calls)]
#[case::ifs(nested_ifs)]
#[case::whiles(nested_whiles)]
#[case::switches(nested_switches)]
#[case::frames(nested_frames)]
fn nesting_compiles_up_to_its_limit(#[case] nested: fn(usize) -> String) {
    assert!(compiled(nested(MAX_NESTING)).contains(" sine("));
    for depth in [MAX_NESTING + 1, 5000] {
        assert_refused(nested(depth), &["node \"", &format!("limit of {MAX_NESTING} levels")]);
    }
}

/// A known predicate opens no region of HLO, but takes stack all the same.
#[test]
fn calls_and_decided_conditionals_share_the_limit() {
    let predicate = |level| constant(&format!("p{level}"), "DT_BOOL", &[], "bool_val: true");
    let body = |below| {
        let mut nodes = switches(100, predicate, |name, input| call(name, input, below));
        for level in 0..=100 {
            nodes = nodes
                .replace(&format!("\"s{level}:0"), &format!("\"s{level}:output_false:0"))
                .replace(&format!("\"s{level}:1"), &format!("\"s{level}:output_true:0"))
                .replace(&format!("\"p{level}\"]"), &format!("\"p{level}:output:0\"]"))
                .replace(&format!("\"m{level}\"]"), &format!("\"m{level}:output:0\"]"));
        }
        nodes
    };
    assert_refused(tower(100, body), &[&format!("limit of {MAX_NESTING} levels")]);
}

#[test]
fn a_recursive_function() {
    let library = [function(0, &call("y", "x", 1), "output"), function(1, &call("y", "x", 0), "output")].concat();
    assert_refused(
        on_x([call("y", "x", 0), format!("library {{ {library} }}")]),
        &[r#"node "y""#, r#""f0" is recursive"#],
    );
}

#[test]
fn calls_that_double_at_each_level() {
    // Unused nodes count too, and bring the limit nearer.
    let unused: String = (0..200).map(|index| node(&format!("n{index}"), "NoOp", &[], "")).collect();
    assert_refused(
        tower(64, |below| call("a", "x", below) + &call("y", "a:output:0", below) + &unused),
        &["node \"", "past the limit"],
    );
}

#[test]
fn names_stay_plain() {
    const NAME: &str = r#"a\x1b[2J\r\x07\"\\\xc2\x9b\xe2\x80\xae"#;
    let is_plain = |text: &str| text.chars().all(|c| c == '\n' || !(c.is_control() || c == '\u{202e}'));
    let reader =
        |op: &str, attrs: &str| format!(r#"node {{ name: "y{NAME}" op: "{op}" input: "{NAME}" {attrs} }} {VERSION}"#);
    let good = placeholder(NAME, "DT_FLOAT") + &reader("Sin", "");
    let unsupported = placeholder(NAME, "DT_FLOAT") + &reader(NAME, "");
    let bad_attribute =
        placeholder(NAME, "DT_FLOAT") + &reader("Cast", &attr("DstT", &format!(r#"placeholder: "{NAME}""#)));
    let needed = placeholder(NAME, "DT_INT32") + &reader("Fill", &format!(r#"input: "{NAME}""#));
    let unknown_shape = good.replace("shape {}", "shape { unknown_rank: true }");
    for model in [&good, &unsupported, &bad_attribute, &needed, &unknown_shape, &reader("Sin", "")] {
        let runs = ["text", "stablehlo", "dot"].map(|format| run("compile", model, &["--format", format]));
        assert!(runs.iter().all(|(status, ..)| *status == Some(i32::from(*model != good))), "{runs:?}");
        for (_, out, err) in runs.into_iter().chain([run("inspect", model, &[])]) {
            assert!(is_plain(&out) && is_plain(&err), "{out:?} {err:?}");
        }
    }
}
