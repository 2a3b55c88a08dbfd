//! The loader's strings. Its paths are the system's bytes on Unix, and UTF-8 on Windows.

use std::ffi::{c_char, CStr, CString, OsStr};
#[cfg(unix)]
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub(crate) unsafe fn text(string: *const c_char) -> Option<String> {
    (!string.is_null()).then(|| CStr::from_ptr(string).to_string_lossy().into_owned())
}

#[cfg(unix)]
pub(crate) fn encode(path: &Path) -> Option<CString> {
    CString::new(path.as_os_str().as_bytes()).ok()
}

#[cfg(unix)]
pub(crate) fn decode(path: &CStr) -> PathBuf {
    OsStr::from_bytes(path.to_bytes()).into()
}

#[cfg(windows)]
pub(crate) fn encode(path: &Path) -> Option<CString> {
    CString::new(path.to_str()?).ok()
}

#[cfg(windows)]
pub(crate) fn decode(path: &CStr) -> PathBuf {
    OsStr::new(&*path.to_string_lossy()).into()
}
