//! A program that is compiled ahead of time.

mod interface;

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use bytes::Bytes;
use prost::Message;

use super::envelope::Envelope;
use crate::emit::{self, Format};
use crate::model::file;
use crate::proto::cache::{self as proto, Target};
use crate::runtime::pjrt::{Client, CompileOptions};
use crate::runtime::{Interface, Program};
use crate::{Compiled, Error, Result};

const FILE: Envelope = Envelope { magic: file::BUILT_MAGIC, version: 1 };

/// An executable, how to call it, and the module from which it can be made again for another machine.
pub struct Built {
    target: Target,
    interface: Interface,
    executable: Bytes,
    module: Bytes,
}

impl Built {
    /// Has XLA compile a graph's module for this machine.
    ///
    /// Constants are in both the module and the executable, so compile a large model with
    /// [`separate_weights`](crate::Options::separate_weights): stored inputs are kept once.
    pub fn new(compiled: &Compiled, client: &Client, options: &CompileOptions) -> Result<Self> {
        let target = Target::new(client, options, options.check_module(client, &compiled.module)?)?;
        Self::compile(target, Interface::of(compiled), emit::to_bytes(&compiled.module, Format::Proto)?.into(), client)
    }

    /// Has XLA compile the same module with the same options for this machine.
    pub fn rebuild(&self, client: &Client) -> Result<Self> {
        Self::compile(self.target.moved_to(client)?, self.interface.clone(), self.module.clone(), client)
    }

    fn compile(target: Target, interface: Interface, module: Bytes, client: &Client) -> Result<Self> {
        let executable = Bytes::from(target.compile(client, &module)?.serialize()?);
        Ok(Self { target, interface, executable, module })
    }

    /// Whether a file starts as those from [`write`](Self::write) do. A pipe is not read.
    pub fn is_at(path: impl AsRef<Path>) -> bool {
        let (path, mut magic) = (path.as_ref(), [0; 8]);
        path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && magic == FILE.magic
    }

    /// Reads a file that this or any earlier release wrote, on any machine, and checks that it is whole.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let decode = |file: Bytes| {
            let proto::Built { target, interface, executable, module } = Message::decode(FILE.open("", &file)?)?;
            let interface = interface::decode(interface.unwrap_or_default())?;
            Ok(Self { target: target.unwrap_or_default(), interface, executable, module })
        };
        file::read(path.as_ref()).and_then(decode).map_err(|error| error.in_file(path.as_ref()))
    }

    /// Writes the file.
    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        let body = proto::Built {
            target: Some(self.target.clone()),
            interface: Some(interface::encode(&self.interface)?),
            executable: self.executable.clone(),
            module: self.module.clone(),
        };
        Ok(FILE.write("", &body.encode_to_vec(), out)?)
    }

    /// What it takes and gives.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// The devices that it was compiled for.
    pub fn options(&self) -> CompileOptions {
        self.target.options()
    }

    /// The encoded `HloModuleProto` that was compiled.
    pub fn module(&self) -> &[u8] {
        &self.module
    }

    /// Loads the executable, unless it was built for another plugin or processor.
    ///
    /// It is native code, so the file must come from a source that you trust.
    pub fn load(&self, client: &Client) -> Result<Program> {
        if let Some(difference) = self.target.platform_difference(&self.target.moved_to(client)?) {
            return Err(Error::unsupported(format_args!("it was built for a machine unlike this one: {difference}"))
                .with_help("`tf2hlo build FILE -o NEW` compiles it again for this one"));
        }
        self.options().check_devices(client)?;
        Ok(Program::from_executable(self.interface.clone(), client.deserialize(&self.executable)?))
    }
}
