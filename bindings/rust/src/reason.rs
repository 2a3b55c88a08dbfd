//! Which failure the loader's message belongs to.
//!
//! The loader gives a message to the first who asks with its code, so it must hear of every
//! failure. A program may ignore a `CUresult`, so each function asks before it returns one.

use std::cell::Cell;
use std::ffi::c_char;

use crate::{cuload_last_error, CUresult, CUDA_SUCCESS};

extern "C" {
    #[link_name = "cuload_take_error"]
    fn take_from_loader(result: CUresult) -> *const c_char;
}

thread_local! {
    /// The code that goes with the loader's message, until the program has taken that.
    static UNCLAIMED: Cell<CUresult> = const { Cell::new(CUDA_SUCCESS) };
}

/// Notes whether it was the loader or the driver that has just failed a call.
#[cold]
pub(crate) fn attribute(code: CUresult) {
    // SAFETY: the function takes any code.
    if !unsafe { take_from_loader(code) }.is_null() {
        UNCLAIMED.with(|unclaimed| unclaimed.set(code));
    } else {
        claim(code);
    }
}

fn claim(code: CUresult) -> bool {
    UNCLAIMED.with(|unclaimed| {
        let matches = code != CUDA_SUCCESS && unclaimed.get() == code;
        if matches {
            unclaimed.set(CUDA_SUCCESS);
        }
        matches
    })
}

/// See [`Error::reason`](crate::Error::reason).
///
/// # Safety
///
/// As in C.
pub unsafe extern "C" fn cuload_take_error(result: CUresult) -> *const c_char {
    if claim(result) {
        cuload_last_error()
    } else {
        take_from_loader(result) // The program's C code may have made the call.
    }
}
