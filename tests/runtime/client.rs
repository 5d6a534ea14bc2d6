//! The PJRT client itself.

use std::slice;

use libtest_mimic::Trial;
use tf2hlo::builder::{Builder, Fold};
use tf2hlo::hlo::{ArrayShape, ElementType, Literal, Module};
use tf2hlo::runtime::pjrt::{Client, ClientOptions, CompileOptions};

use crate::plugin::execute;
use crate::{Outcome, anywhere, assert_refused, floats, on_xla, trials};

pub fn trials() -> Vec<Trial> {
    let mut trials = trials![on_xla:
        a_client_describes_itself, every_type_survives_a_round_trip, an_executable_reloads, mistakes_are_errors,
        extrema_keep_nans, a_dynamic_result_has_its_real_size, ten_thousand_executions_leak_nothing,
    ];
    trials.extend(trials![anywhere: only_a_plugin_loads]);
    trials
}

fn square(size: i64) -> Outcome<Module> {
    let builder = Builder::new("square");
    let result = builder.parameter(&ArrayShape::new(ElementType::F32, &[size])?).square().id();
    Ok(builder.finish(&[result], Fold::None)?)
}

fn only_a_plugin_loads() -> Outcome {
    assert_refused(Client::new("Cargo.toml", &ClientOptions::default()), "Cargo.toml: this is not a PJRT plugin");
    assert_refused(Client::new("absent.so", &ClientOptions::default()), "absent.so: ");
    assert_refused(Client::new("absent.so", &ClientOptions { cpu_devices: Some(0) }), "CPU devices, not 0");
    Ok(())
}

fn a_client_describes_itself(client: &Client) -> Outcome {
    assert_eq!((client.platform_name(), client.process_index(), client.api_version()[0]), ("cpu", 0, 0));
    assert!(!client.platform_version().is_empty());
    let devices = client.devices()?;
    assert_eq!(devices, client.addressable_devices()?);
    let described: Vec<_> = devices.iter().map(|device| (device.id(), device.process_index(), device.kind())).collect();
    assert_eq!(described, [0, 1, 2, 3].map(|id| (id, 0, "cpu")));
    Ok(())
}

fn every_type_survives_a_round_trip(client: &Client) -> Outcome {
    let device = &client.addressable_devices()?[1];
    for element in ElementType::ALL {
        for dims in [&[][..], &[2, 0], &[2, 3]] {
            let shape = ArrayShape::new(element, dims)?;
            let array = Literal::from_scalars(shape.clone(), 0..shape.count())?;
            assert_eq!(device.upload(&array)?.download()?, array);
        }
    }
    let [first, second] = [device.upload(&floats(&[4], 0..4))?, device.upload(&floats(&[4], 0..4))?];
    assert!(first.raw_pointer()?.abs_diff(second.raw_pointer()?) >= 16 && first.device() == device);
    Ok(())
}

fn an_executable_reloads(client: &Client) -> Outcome {
    let compile = |size| Outcome::Ok(client.compile(&square(size)?, &CompileOptions::default())?);
    let executable = compile(2)?;
    assert_eq!(executable.fingerprint()?, compile(2)?.fingerprint()?);
    assert_ne!(executable.fingerprint()?, compile(3)?.fingerprint()?);

    let other = Client::new(client.plugin(), &ClientOptions { cpu_devices: None })?;
    let (reloaded, device) = (other.deserialize(&executable.serialize()?)?, other.addressable_devices()?.remove(1));
    drop(other);
    let results = reloaded.execute_on(&device, &[&device.upload(&floats(&[2], [3, 4]))?], 0)?;
    drop((reloaded, device));
    assert_eq!(results[0].download()?, floats(&[2], [9, 16]));
    Ok(())
}

fn mistakes_are_errors(client: &Client) -> Outcome {
    let (executable, devices) = (client.compile(&square(2)?, &CompileOptions::default())?, client.devices()?);
    let buffer = devices[0].upload(&floats(&[3], 0..3))?;
    assert_refused(executable.execute_on(&devices[0], &[&buffer], 0), "XLA: ");
    assert_refused(executable.execute_on(&devices[0], &[], 0), "XLA: ");
    assert_refused(executable.execute_on(&devices[1], &[&buffer], 0), "is on another device");
    assert_refused(executable.execute(&[vec![&buffer]], 0), "must be given a device");
    assert_refused(client.deserialize(b"no executable"), "XLA: ");

    let builder = Builder::new("bounded");
    let result = builder.parameter(&ArrayShape::new(ElementType::F32, &[4])?.with_dynamic(0, true)).id();
    assert_refused(execute(client, &builder.finish(&[result], Fold::None)?, &[]), "the bounded parameter f32[<=4]");
    Ok(())
}

fn extrema_keep_nans(client: &Client) -> Outcome {
    let (builder, x) = (Builder::new("extrema"), Literal::new(&[3], &[1.0, f32::NAN, 2.0])?);
    let parameter = builder.parameter(x.shape());
    let results = [parameter.max_over(&[0]), parameter.min_over(&[0]), parameter.clamp(0, 1).index_axis(0, 1)];
    let results = results.map(|result| result.id());
    for result in execute(client, &builder.finish(&results, Fold::None)?, &[x])? {
        assert!(result.to_vec::<f32>()?[0].is_nan());
    }
    Ok(())
}

fn a_dynamic_result_has_its_real_size(client: &Client) -> Outcome {
    let graph =
        tf2hlo::Graph::from_text("node { name: 'x' op: 'Placeholder' } node { name: 'y' op: 'Where' input: 'x' }")?;
    let x = floats(&[2, 2], [0, 5, 7, 0]);
    let compiled = tf2hlo::compile_graph(&graph, &[tf2hlo::Argument::parameter("x", x.shape().clone())])?;
    assert_eq!(execute(client, &compiled.module, slice::from_ref(&x))?, [Literal::new(&[2, 2], &[0_i64, 1, 1, 0])?]);
    Ok(())
}

/// The bytes in use on the heap. The resident size would not do: it takes steps by itself, and freed memory hides leaks.
#[allow(unsafe_code)]
fn allocated_bytes() -> Outcome<usize> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: it takes no arguments and only reads the allocator's counts.
        let counts = unsafe { libc::mallinfo2() };
        Ok(counts.uordblks + counts.hblkhd)
    }
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    Err("this test needs glibc to count the heap".into())
}

fn ten_thousand_executions_leak_nothing(client: &Client) -> Outcome {
    // Other tests' memory would count as in use, and so would the freed memory that each thread keeps.
    let no_caches = "glibc.malloc.tcache_count=0";
    if std::env::var("GLIBC_TUNABLES").as_deref() != Ok(no_caches) {
        let mut alone = std::process::Command::new(std::env::current_exe()?);
        alone.env("GLIBC_TUNABLES", no_caches);
        let output = alone.args(["--exact", "xla::ten_thousand_executions_leak_nothing"]).output()?;
        let report = String::from_utf8(output.stdout)?;
        assert!(report.contains("1 passed"), "{report}");
        return Ok(());
    }
    let (executable, device) = (client.compile(&square(256)?, &CompileOptions::default())?, &client.devices()?[0]);
    let (x, expected) = (floats(&[256], 0..256), floats(&[256], (0..256).map(|x| x * x)));
    let run = |count| {
        for _ in 0..count {
            assert_eq!(executable.execute_on(device, &[&device.upload(&x)?], 0)?[0].download()?, expected);
            assert_refused(executable.execute_on(device, &[], 0), "XLA: ");
        }
        allocated_bytes()
    };
    // The smallest leak, once in each execution, would add 320,000 bytes.
    let (before, after) = (run(1_000)?, run(10_000)?);
    assert!(after < before + 100_000, "the heap grew from {before} to {after} bytes");
    Ok(())
}
