//! The builder's own behaviour: captures, remembered errors and levels of folding.

mod programs;

use programs::{module, run, shape, vector};
use rstest::rstest;
use tf2hlo::builder::{Builder, Fold, MAX_NESTING, Value};
use tf2hlo::eval::interpret;
use tf2hlo::hlo::ElementType::*;
use tf2hlo::hlo::{Distribution, Literal, Module};
use tf2hlo::{ErrorKind, Result};

/// The entry's opcodes, once it is checked that each computation uses all its own instructions, and no others.
fn opcodes(module: &Module) -> Vec<&'static str> {
    for (_, computation) in module.computations() {
        let mut used = computation.instructions.iter().flat_map(|&id| module.operands(id)).chain([&computation.root]);
        assert!(used.all(|id| computation.instructions.contains(id)));
        let is_used = |id| computation.instructions.iter().any(|&user| module.operands(user).contains(id));
        let is_edge = |id| computation.parameters.contains(id) || *id == computation.root;
        assert!(computation.instructions.iter().all(|id| is_used(id) || is_edge(id)));
    }
    module[module.entry()].instructions.iter().map(|&id| module[id].op.opcode()).collect()
}

/// Adds `scale * i * j` where `j < i < n` and `j` is even, and takes a table's `j`-th entry away where it is odd.
fn nested<'b>(b: &'b Builder, x: &[Value<'b>]) -> Value<'b> {
    let (n, scale, table) = (x[0], x[1] + 1, b.constant(vector(&(0..50).collect::<Vec<i32>>())) * 2);
    let outer = |i: Value<'b>, [total]: [Value<'b>; 1]| {
        b.for_loop(i, [total], |j, [total]| {
            b.if_else((j % 2).eq(0), || Ok([total + scale * i * j]), || Ok([total - table.take(0, j)]))
        })
    };
    b.for_loop(n, [n.scalar(0)], outer).unwrap()[0]
}

#[rstest]
fn nested_regions_capture_outer_values(#[values(Fold::None, Fold::Small, Fold::All)] fold: Fold) {
    let term = |(i, j): (i32, i32)| if j % 2 == 0 { 3 * i * j } else { -2 * j };
    let expected: i32 = (0..6).flat_map(|i| (0..i).map(move |j| (i, j))).map(term).sum();
    let arguments = [Literal::scalar(6), Literal::scalar(2)];
    assert_eq!(run::<i32>(&arguments, nested), [expected]);
    let module = module(&arguments, fold, nested);
    assert!(opcodes(&module).contains(&"while"));
    assert_eq!(interpret(&module, &arguments).unwrap(), [Literal::scalar(expected)]);
}

#[test]
fn a_loop_updates_its_own_copy_of_a_captured_array() {
    let sums = run::<i32>(&[vector(&[1, 2, 3, 4])], |b, x| {
        b.for_loop(3, [x[0]], |i, [sums]| Ok([accumulate(sums, x[0], i)])).unwrap()[0] * x[0]
    });
    assert_eq!(sums, [1, 6, 18, 40]);
}

fn accumulate<'b>(sums: Value<'b>, terms: Value<'b>, i: Value<'b>) -> Value<'b> {
    sums.dynamic_update_axis(0, i + 1, sums.dynamic_slice_axis(0, i, 1) + terms.dynamic_slice_axis(0, i + 1, 1))
}

#[rstest]
#[case(0, 10)]
#[case(1, 11)]
#[case(9, 200)]
#[case(-1, 200)]
fn an_index_out_of_range_picks_the_last_branch(#[case] index: i32, #[case] expected: i32) {
    let picked = run::<i32>(&[Literal::scalar(index), Literal::scalar(10)], |b, x| {
        let twice = x[1] * 2;
        let branch = |number| {
            let mut region = b.region("case", &[]);
            let result = b.within(&mut region, |_| [x[1], x[0] + x[1], twice * x[1]][number]);
            (region, vec![result])
        };
        b.conditional(x[0], (0..3).map(branch).collect()).unwrap()[0]
    });
    assert_eq!(picked, [expected]);
}

#[test]
fn a_condition_may_be_a_value_from_outside() {
    let last = run::<i32>(&[Literal::scalar(false), Literal::scalar(7)], |b, x| {
        b.optimization_barrier(&b.while_loop([x[1]], |_| Ok(x[0]), |[state]| Ok([state + 1])).unwrap())[0]
    });
    assert_eq!(last, [7]);
}

#[test]
fn regions_nest_up_to_the_limit() {
    fn nest<'b>(b: &'b Builder, x: Value<'b>, depth: usize) -> Result<Value<'b>> {
        if depth == 0 { Ok(x + 1) } else { Ok(b.if_else(x.gt(0), || Ok([nest(b, x, depth - 1)?]), || Ok([x]))?[0]) }
    }
    assert_eq!(run::<i32>(&[Literal::scalar(1)], |b, x| nest(b, x[0], MAX_NESTING).unwrap()), [2]);
    let b = Builder::new("deep");
    assert_eq!(nest(&b, b.scalar(S32, 1), MAX_NESTING + 1).err().map(|error| error.kind()), Some(ErrorKind::Limit));
}

#[test]
fn the_first_error_is_remembered() {
    let b = Builder::new("wrong");
    let x = b.parameter(&shape(F32, &[2, 3]));
    let result = (x.reshape(&[7]).transpose(&[4]) + x.convert(S32)).sum_over(&[9]);
    let message = "cannot reshape f32[2,3], which has 6 elements, to [7]";
    assert_eq!(result.evaluate().unwrap_err().message(), message);
    let results = [result.id()];
    assert_eq!(b.finish(&results, Fold::Small).unwrap_err().message(), message);
}

#[test]
fn a_value_cannot_leave_its_region() {
    let b = Builder::new("leak");
    let x = b.parameter(&shape(S32, &[]));
    let _ = -b.within(&mut b.region("then", &[]), |_| x + 1);
    assert_eq!(b.check().unwrap_err().message(), "negate uses a value from outside its scope");
}

#[rstest]
#[case(Fold::None, &["add", "negate"])]
#[case(Fold::Small, &["negate"])]
#[case(Fold::All, &[])]
fn each_level_folds_more(#[case] fold: Fold, #[case] kept: &[&str]) {
    let arguments = [Literal::scalar(2)];
    let module = module(&arguments, fold, |b, x| {
        let _dead = x[0] % 3;
        x[0] * (b.scalar(S32, 1) + 2) * -b.constant(vector(&(0..40).collect::<Vec<i32>>()))
    });
    let mut opcodes = opcodes(&module);
    opcodes.retain(|opcode| ["add", "negate", "remainder"].contains(opcode));
    assert_eq!(opcodes, kept);
    assert_eq!(interpret(&module, &arguments).unwrap(), [vector(&(0..40).map(|n| -6 * n).collect::<Vec<i32>>())]);
}

#[test]
fn folding_everything_stores_a_pattern_only_as_a_result() {
    let arguments = [Literal::scalar(2)];
    fn doubled(b: &Builder) -> Value<'_> {
        b.iota(S32, &[500, 8], 1) * 2
    }
    let used = module(&arguments, Fold::All, |b, x| doubled(b) + x[0]);
    assert!(opcodes(&used).contains(&"iota"), "{:?}", opcodes(&used));
    let expected: Vec<i32> = (0..4000).map(|n| n % 8 * 2 + 2).collect();
    assert_eq!(interpret(&used, &arguments).unwrap(), [Literal::new(&[500, 8], &expected).unwrap()]);
    assert_eq!(opcodes(&module(&[], Fold::All, |b, _| doubled(b))), ["constant", "tuple"]);
}

#[test]
fn folding_everything_has_no_limit_on_the_length_of_a_chain() {
    // Each bitcast is charged for 2^20 elements, and an instruction may take 2^30.
    let chain = module(&[], Fold::All, |b, _| {
        let weight = b.constant(vector(&(0..1 << 20).collect::<Vec<i32>>()));
        (0..600).fold(weight, |array, _| array.bitcast(U32).bitcast(S32)).slice_axis(0, 5..7)
    });
    assert_eq!(opcodes(&chain), ["constant", "tuple"]);
    assert_eq!(interpret(&chain, &[]).unwrap(), [vector(&[5, 6])]);
}

#[test]
fn a_constant_loop_folds_unless_it_draws() {
    let constant = module(&[], Fold::Small, |b, _| b.for_loop(4, [b.scalar(S32, 1)], |_, [x]| Ok([x * 2])).unwrap()[0]);
    assert_eq!((opcodes(&constant), constant.computations().count()), (vec!["constant", "tuple"], 1));
    let b = Builder::new("random");
    let draw = || {
        b.with_origin("RandomUniform", "noise".into(), || {
            b.rng(Distribution::Uniform, b.scalar(F32, 0), b.scalar(F32, 1), &[])
        })
    };
    let [total] = b.for_loop(4, [b.scalar(F32, 0)], |_, [total]| Ok([total + draw()])).unwrap();
    assert_eq!(
        total.evaluate().unwrap_err().message(),
        "a value is needed at compile time, but it depends on the rng in \"noise\""
    );
}
