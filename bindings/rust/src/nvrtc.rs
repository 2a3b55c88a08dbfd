//! NVRTC, which compiles CUDA C++ at run time.

use crate::error::Describe;

generated!("generated/nvrtc/mod.rs");

loader! {
    status: nvrtcResult,
    unusable_file: NVRTC_ERROR_INTERNAL_ERROR,
    load: cuload_nvrtc_load,
    load_with: cuload_nvrtc_load_with,
    resolve_all: cuload_nvrtc_resolve_all,
    has: cuload_nvrtc_has,
    symbol: cuload_nvrtc_symbol,
    last_error: cuload_nvrtc_last_error,
    take_error: cuload_nvrtc_take_error,
    nvrtc_version: cuload_nvrtc_version,
    nvrtc_path: cuload_nvrtc_path,
}

/// A failed call of NVRTC.
pub type Error = crate::Error<nvrtcResult>;

impl Describe for nvrtcResult {
    const LIBRARY: &'static str = "NVRTC";

    fn number(self) -> u32 {
        self.0
    }

    fn name(self) -> Option<String> {
        self.enumerator().map(String::from)
    }
}
