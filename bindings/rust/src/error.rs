use std::ffi::c_char;
use std::{fmt, ptr};

use crate::loader::text;
use crate::{cuGetErrorName, cuGetErrorString, cuload_take_error, CUresult, CUDA_SUCCESS};

/// A failed call: its code and, if the loader failed it, the loader's reason.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    pub(crate) code: CUresult,
    pub(crate) reason: Option<Box<str>>,
}

impl CUresult {
    /// `Ok` for `CUDA_SUCCESS` alone. The reason is that of this thread's last failure with this
    /// code, if the loader gave it.
    #[inline]
    pub fn result(self) -> Result<(), Error> {
        match self {
            CUDA_SUCCESS => Ok(()),
            code => Err(Error::take(code)),
        }
    }
}

impl From<CUresult> for Result<(), Error> {
    #[inline]
    fn from(code: CUresult) -> Self {
        code.result()
    }
}

impl Error {
    #[cold]
    fn take(code: CUresult) -> Self {
        // SAFETY: the loader returns NULL or a string that lasts until this thread's next call.
        let reason = unsafe { text(cuload_take_error(code)) }.map(Box::from);
        Self { code, reason }
    }

    /// What the call returned.
    pub fn code(&self) -> CUresult {
        self.code
    }

    /// Why the loader failed the call, or `None` if it was the driver that did.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    fn ask(&self, get: unsafe extern "C" fn(CUresult, *mut *const c_char) -> CUresult) -> String {
        let mut answer = ptr::null();
        // SAFETY: on success, `answer` is a string that lasts as long as the process.
        let answer = unsafe { (get(self.code, &mut answer) == CUDA_SUCCESS).then(|| text(answer)) };
        answer.flatten().unwrap_or_default()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, number) = (self.ask(cuGetErrorName), self.code.0);
        match self.reason() {
            _ if name.is_empty() => write!(f, "unknown CUDA error ({number})"),
            Some(reason) => write!(f, "{name} ({number}): {reason}"),
            None => write!(f, "{name} ({number}): {}", self.ask(cuGetErrorString)),
        }
    }
}

/// The sentence again, since this is what `unwrap` and a failing `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
