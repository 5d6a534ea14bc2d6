//! Getting a file's bytes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bytes::Bytes;

use super::checkpoint::is_index;
use crate::{Error, Result};

/// The first bytes of a file from `tf2hlo build`.
pub(crate) const BUILT_MAGIC: [u8; 8] = *b"\x89tf2hloX";

/// Below this size, one read costs less than a mapping and its page faults.
const MAP_FROM: u64 = 1 << 16;

/// The bytes of a file, mapped if it is large.
pub(crate) fn read(path: &Path) -> Result<Bytes> {
    contents(File::open(path)?)
}

/// Like [`read`], for a file that is open.
#[allow(unsafe_code)]
pub(crate) fn contents(mut file: File) -> Result<Bytes> {
    if file.metadata()?.len() < MAP_FROM {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        return Ok(bytes.into());
    }
    // SAFETY: the mapping is read-only. As with any mapped file, nobody may rewrite it in place meanwhile.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(&file)? }))
}

/// Whether a protobuf is in the text format. A binary one starts with a field's key, and soon has control characters.
fn is_text(bytes: &[u8]) -> bool {
    let has_wire_type = bytes.first().is_some_and(|key| matches!(key & 7, 0 | 1 | 2 | 5));
    !has_wire_type || bytes.iter().take(4096).all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}

/// The refusal of a file that is often taken for a TensorFlow model, if it is one.
pub(crate) fn foreign(bytes: &[u8]) -> Option<Error> {
    const FROM_KERAS: &str = "make a SavedModel of it: keras.models.load_model(FILE).export(FOLDER)";
    let (what, help) = match bytes {
        [] => ("the file is empty", "copy or export the model again"),
        [0x89, b'H', b'D', b'F', ..] => ("this is a Keras .h5 file", FROM_KERAS),
        [b'P', b'K', 3, 4, ..] => ("this is a zip archive, as a .keras file is", FROM_KERAS),
        [_, _, _, _, b'T', b'F', b'L', b'3', ..] => {
            ("this is a TFLite model", "use the SavedModel that it was converted from")
        }
        [0x1f, 0x8b, ..] => ("this is a gzip archive", "unpack it, and name the SavedModel's folder"),
        // Both start with a version: a SavedModel's is 1, and ONNX's began at 3.
        [0x08, 3..=0x7f, ..] => {
            ("this is an ONNX model", "use the SavedModel that it was converted from, or make one with onnx2tf")
        }
        _ if bytes.starts_with(b"version https://git-lfs") => {
            ("this is a Git LFS pointer, not the file itself", "fetch it: git lfs pull")
        }
        _ if bytes.starts_with(&BUILT_MAGIC) => {
            ("this is a built file, not a model", "only `tf2hlo run` and `tf2hlo build` take one")
        }
        _ if is_index(bytes) => {
            ("this is a checkpoint's index, which holds no graph", "name the .meta file, or the SavedModel's folder")
        }
        _ => return None,
    };
    Some(Error::invalid(what).with_help(help))
}

/// A message's binary encoding, from a file that holds it in either format.
pub(crate) fn encoded(bytes: Bytes, message: &str) -> Result<Bytes> {
    Ok(if is_text(&bytes) { crate::textproto::to_binary(&bytes, message)?.into() } else { bytes })
}
