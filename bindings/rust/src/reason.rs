//! Which failure a loader's message belongs to.
//!
//! The C loader keeps a message until it is asked for with the same code. If a program ignored
//! that failure, the message would be blamed for a later one of the library's. So each function
//! asks at once, and this module remembers the answer.

use std::cell::Cell;
use std::ffi::c_char;
use std::thread::LocalKey;

/// A library's status type, which leads to that library's loader.
pub(crate) trait Loader: Copy + Eq + 'static {
    const TAKE_ERROR: unsafe extern "C" fn(Self) -> *const c_char;
    const LAST_ERROR: unsafe extern "C" fn() -> *const c_char;

    /// The code that goes with the loader's message, until the program has taken that.
    fn unclaimed() -> &'static LocalKey<Cell<Option<Self>>>;
}

/// Notes whether it was the loader or the library that has just failed a call.
pub(crate) fn attribute<Code: Loader>(code: Code) {
    // SAFETY: the function takes any code.
    if !unsafe { Code::TAKE_ERROR(code) }.is_null() {
        Code::unclaimed().with(|unclaimed| unclaimed.set(Some(code)));
    } else {
        claim(code);
    }
}

/// The loader's message for this code, once, or else null.
pub(crate) unsafe fn take<Code: Loader>(code: Code) -> *const c_char {
    if claim(code) {
        Code::LAST_ERROR()
    } else {
        Code::TAKE_ERROR(code) // The program's C code may have made the call.
    }
}

fn claim<Code: Loader>(code: Code) -> bool {
    Code::unclaimed().with(|unclaimed| {
        let matches = unclaimed.get() == Some(code);
        if matches {
            unclaimed.set(None);
        }
        matches
    })
}
