//! `tf2hlo compile`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::model_args::ModelArgs;
use super::output::{Draft, check_overwrites, is_closed_pipe, note};
use super::progress;
use crate::emit::{self, Format};
use crate::hlo::Module;

/// About how much text a byte of weights becomes, for the progress bar.
const TEXT_BYTES_PER_BYTE: u64 = 3;

#[derive(clap::Args)]
pub struct Compile {
    #[command(flatten)]
    model: ModelArgs,
    /// What to write
    #[arg(long, default_value = "text")]
    format: Format,
    /// Leave the values of large constants out of HLO text, as on a terminal
    #[arg(long)]
    elide: bool,
    /// Write to this file instead of standard output, which `-` names too
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Make variables and large constants parameters, and write their values to this file
    #[arg(long, value_name = "FILE.safetensors")]
    weights: Option<PathBuf>,
    /// Describe the module's parameters and results in this file
    #[arg(long, value_name = "FILE.json")]
    manifest: Option<PathBuf>,
}

impl Compile {
    pub fn run(mut self) -> Result<()> {
        self.output.take_if(|path| path.as_os_str() == "-");
        let on_terminal = self.output.is_none() && io::stdout().is_terminal();
        ensure!(!(on_terminal && self.format == Format::Proto), "a proto is binary: name a file with -o");
        ensure!(!self.elide || self.format == Format::Text, "--elide is for --format text");
        let [output, weights, manifest] = [&self.output, &self.weights, &self.manifest].map(Option::as_deref);
        check_overwrites(&self.model.files(), &[("-o", output), ("--weights", weights), ("--manifest", manifest)])?;
        let compiled = self.model.compile(weights.is_some())?;

        // The files belong together, so none replaces an earlier one until all are whole.
        let mut drafts = Vec::new();
        let write_module = |out: &mut dyn Write| self.write_module(&compiled.module, on_terminal, out);
        match output {
            Some(path) => drafts.push(Draft::write(path, |file| write_module(file))?),
            None => match write_module(&mut io::stdout().lock()) {
                // The other files are still wanted.
                Err(error) if is_closed_pipe(&error) => {}
                outcome => outcome?,
            },
        }
        if let Some(path) = weights {
            let stored = compiled.inputs.iter().filter(|input| input.value.is_some());
            let size = stored.map(|input| input.shape.byte_count() as u64).sum();
            drafts.push(Draft::write(path, |file| {
                Ok(progress::while_writing("writing weights", size, file, |out| compiled.write_weights(out))?)
            })?);
        }
        if let Some(path) = manifest {
            let text = format!("{:#}\n", compiled.manifest());
            drafts.push(Draft::write(path, |file| Ok(file.write_all(text.as_bytes())?))?);
        }
        drafts.into_iter().try_for_each(Draft::publish)?;
        // The process is about to end, which frees a large module faster than its destructor does.
        std::mem::forget(compiled);
        Ok(())
    }

    fn write_module(&self, module: &Module, on_terminal: bool, out: &mut dyn Write) -> Result<()> {
        if self.format == Format::Text && (self.elide || on_terminal) {
            let count = emit::write_abridged(module, out)?;
            if count > 0 {
                note(format_args!(
                    "{count} large constants are elided, so XLA must not run this text; -o FILE writes them"
                ));
            }
            return Ok(());
        }
        let size = match self.format {
            // A bar would be drawn over the output.
            _ if on_terminal => 0,
            Format::Proto => module.constant_bytes(),
            _ => module.constant_bytes() * TEXT_BYTES_PER_BYTE,
        };
        Ok(progress::while_writing("writing", size, out, |out| emit::write(module, self.format, out))?)
    }
}
