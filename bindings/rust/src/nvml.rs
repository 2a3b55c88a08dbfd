//! NVML, which watches and manages GPUs.

use std::ops::Range;

use crate::error::Describe;

generated!("generated/nvml/mod.rs");

loader! {
    status: nvmlReturn_t,
    unusable_file: NVML_ERROR_LIBRARY_NOT_FOUND,
    load: cuload_nvml_load,
    load_with: cuload_nvml_load_with,
    resolve_all: cuload_nvml_resolve_all,
    has: cuload_nvml_has,
    symbol: cuload_nvml_symbol,
    last_error: cuload_nvml_last_error,
    take_error: cuload_nvml_take_error,
    nvml_version: cuload_nvml_version,
    nvml_path: cuload_nvml_path,
}

/// A failed call of NVML.
pub type Error = crate::Error<nvmlReturn_t>;

impl Describe for nvmlReturn_t {
    const LIBRARY: &'static str = "NVML";

    fn number(self) -> u32 {
        self.0
    }

    fn name(self) -> Option<String> {
        self.enumerator().map(String::from)
    }

    fn text(self) -> Option<String> {
        // SAFETY: it takes any code, and returns a string that lasts as long as the process.
        unsafe { text(nvmlErrorString(self)) }
    }
}

/// A field ID that NVIDIA has renumbered between releases.
#[derive(Clone, Copy, Debug)]
pub struct Moving {
    /// The releases in which it differs from the newest, and its number there.
    older: &'static [(Range<c_int>, u32)],
    newest: u32,
}

impl Moving {
    /// The number that the library in use gives this field. Loads the library.
    pub fn get(self) -> u32 {
        let release = nvml_version().unwrap_or_default();
        let older = self.older.iter().find(|(releases, _)| releases.contains(&release));
        older.map_or(self.newest, |&(_, number)| number)
    }
}

impl From<Moving> for u32 {
    fn from(field: Moving) -> Self {
        field.get()
    }
}
