//! nvJitLink, which links device code at run time.

use crate::error::Describe;

generated!("generated/nvjitlink/mod.rs");

loader! {
    status: nvJitLinkResult,
    unusable_file: NVJITLINK_ERROR_INTERNAL,
    load: cuload_nvjitlink_load,
    load_with: cuload_nvjitlink_load_with,
    resolve_all: cuload_nvjitlink_resolve_all,
    has: cuload_nvjitlink_has,
    symbol: cuload_nvjitlink_symbol,
    last_error: cuload_nvjitlink_last_error,
    take_error: cuload_nvjitlink_take_error,
    nvjitlink_version: cuload_nvjitlink_version,
    nvjitlink_path: cuload_nvjitlink_path,
}

/// A failed call of nvJitLink.
pub type Error = crate::Error<nvJitLinkResult>;

impl Describe for nvJitLinkResult {
    const LIBRARY: &'static str = "nvJitLink";

    fn number(self) -> u32 {
        self.0
    }

    fn name(self) -> Option<String> {
        self.enumerator().map(String::from)
    }
}
