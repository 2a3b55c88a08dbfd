//! The loader's own functions: as `cuload.h` has them, and safe.

use std::ffi::{c_char, c_int, c_void, CStr, CString, OsStr};
use std::path::{Path, PathBuf};
use std::ptr;

use crate::{CUresult, Error, CUDA_ERROR_SHARED_OBJECT_INIT_FAILED};

fallible! {
    /// See [`load`] and [`load_from`].
    fn cuload_load(path: *const c_char)
}

fallible! {
    /// Takes every entry point from `lookup`, which returns null for one that it lacks, instead of
    /// from a driver. Call it before anything else; `lookup` may then be called from any thread.
    fn cuload_load_with(
        lookup: Option<unsafe extern "C" fn(*const c_char, *mut c_void) -> *mut c_void>,
        user: *mut c_void
    )
}

extern "C" {
    /// See [`resolve_all`].
    pub fn cuload_resolve_all() -> c_int;
    /// See [`driver_version`].
    pub fn cuload_driver_version() -> c_int;
    /// See [`driver_path`].
    pub fn cuload_driver_path() -> *const c_char;
    /// See [`has()`].
    pub fn cuload_has(symbol: *const c_char) -> c_int;
    /// See [`last_error`].
    pub fn cuload_last_error() -> *const c_char;
}

/// Searches for the driver, as the first call of any function does. May be retried after a failure.
pub fn load() -> Result<(), Error> {
    unsafe { cuload_load(ptr::null()) }.result()
}

/// Loads this file as the driver. Fails if another is already loaded.
///
/// # Safety
///
/// Loading a library runs its code, and its functions are trusted to be the driver's.
pub unsafe fn load_from(path: impl AsRef<Path>) -> Result<(), Error> {
    let path = path.as_ref();
    match encode(path).and_then(|bytes| CString::new(bytes).ok()) {
        Some(path) => cuload_load(path.as_ptr()).result(),
        None => Err(Error {
            code: CUDA_ERROR_SHARED_OBJECT_INIT_FAILED,
            reason: Some(format!("{path:?} is not a valid file name").into()),
        }),
    }
}

/// Looks up every entry point now, as before entering a sandbox. Returns how many the driver has.
pub fn resolve_all() -> usize {
    unsafe { cuload_resolve_all() as usize }
}

/// The driver's CUDA version, such as 12040 for 12.4, or `None` without one. Never calls `cuInit`.
pub fn driver_version() -> Option<c_int> {
    Some(unsafe { cuload_driver_version() }).filter(|&version| version != 0)
}

/// The driver's file, or `None` without one.
pub fn driver_path() -> Option<PathBuf> {
    let path = unsafe { cuload_driver_path() };
    (!path.is_null()).then(|| decode(unsafe { CStr::from_ptr(path) }))
}

/// Whether the driver exports exactly this name, such as `"cuMemAlloc_v2"`.
/// See also [`has!`](crate::has!).
pub fn has(symbol: &str) -> bool {
    CString::new(symbol).is_ok_and(|symbol| unsafe { cuload_has(symbol.as_ptr()) } != 0)
}

/// Whether the driver has the symbol that a function calls, whichever module its name comes from.
#[macro_export]
macro_rules! has {
    ($function:path) => {{
        #[allow(deprecated)]
        let symbol = <$function>::SYMBOL;
        $crate::has(symbol)
    }};
}

/// Why the loader last failed a call on this thread; empty if it never has.
pub fn last_error() -> String {
    unsafe { text(cuload_last_error()) }.unwrap_or_default()
}

pub(crate) unsafe fn text(string: *const c_char) -> Option<String> {
    (!string.is_null()).then(|| CStr::from_ptr(string).to_string_lossy().into_owned())
}

// The loader's paths are the system's bytes on Unix, and UTF-8 on Windows.

#[cfg(unix)]
use std::os::unix::ffi::OsStrExt;

#[cfg(unix)]
fn encode(path: &Path) -> Option<&[u8]> {
    Some(path.as_os_str().as_bytes())
}

#[cfg(unix)]
fn decode(path: &CStr) -> PathBuf {
    OsStr::from_bytes(path.to_bytes()).into()
}

#[cfg(windows)]
fn encode(path: &Path) -> Option<&[u8]> {
    path.to_str().map(str::as_bytes)
}

#[cfg(windows)]
fn decode(path: &CStr) -> PathBuf {
    OsStr::new(&*path.to_string_lossy()).into()
}
