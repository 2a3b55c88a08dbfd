//! The driver, which is the root of the crate.

use crate::error::Describe;

extern "C" {
    fn cuload_per_thread_flags(flags: u64) -> u64;
}

/// Per-thread mode's way to `cuGetProcAddress`, which takes the stream mode among its flags.
macro_rules! wrapper {
    (
        fn $wrapper:ident(
            $name:ident: $name_type:ty,
            $address:ident: $address_type:ty,
            $version:ident: $version_type:ty,
            $flags:ident: $flags_type:ty
            $(, $more:ident: $more_type:ty)*
        ) = $symbol:ident
    ) => {
        #[doc = concat!("Calls `", stringify!($symbol), "`,")]
        /// which then finds per-thread variants unless the flags ask for the legacy stream.
        ///
        /// # Safety
        ///
        /// As for that function.
        #[inline]
        pub unsafe extern "C" fn $wrapper(
            $name: $name_type,
            $address: $address_type,
            $version: $version_type,
            $flags: $flags_type
            $(, $more: $more_type)*
        ) -> CUresult {
            let $flags = super::super::cuload_per_thread_flags($flags);
            super::symbols::$symbol($name, $address, $version, $flags $(, $more)*)
        }

        calls!($wrapper, $symbol);
    };
}

generated!("generated/cuda/mod.rs");

loader! {
    status: CUresult,
    unusable_file: CUDA_ERROR_SHARED_OBJECT_INIT_FAILED,
    load: cuload_load,
    load_with: cuload_load_with,
    resolve_all: cuload_resolve_all,
    has: cuload_has,
    symbol: cuload_symbol,
    last_error: cuload_last_error,
    take_error: cuload_take_error,
    driver_version: cuload_driver_version,
    driver_path: cuload_driver_path,
}

/// The driver is asked, since it may know codes that are newer than this crate.
impl Describe for CUresult {
    const LIBRARY: &'static str = "CUDA";

    fn number(self) -> u32 {
        self.0
    }

    fn name(self) -> Option<String> {
        ask(cuGetErrorName, self)
    }

    fn text(self) -> Option<String> {
        ask(cuGetErrorString, self)
    }
}

type Getter = unsafe extern "C" fn(CUresult, *mut *const c_char) -> CUresult;

fn ask(get: Getter, code: CUresult) -> Option<String> {
    let mut answer = ptr::null();
    // SAFETY: on success, `answer` is a string that lasts as long as the process.
    unsafe { (get(code, &mut answer) == CUDA_SUCCESS).then(|| text(answer)) }.flatten()
}
