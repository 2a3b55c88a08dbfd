//! A recording fake of tests/fake, as one thread sees it.

use std::ffi::{c_char, c_ulong, c_void, CStr, CString};
use std::mem::{size_of, transmute};
use std::path::PathBuf;

#[repr(C)]
struct State {
    symbol: *const c_char,
    size: usize,
    arguments: [u8; 256],
    calls: c_ulong,
    result: u32,
}

extern "C" {
    #[cfg_attr(unix, link_name = "dlopen")]
    #[cfg_attr(windows, link_name = "LoadLibraryA")]
    fn open(path: *const c_char, lazily: i32) -> *mut c_void;
    #[cfg_attr(unix, link_name = "dlsym")]
    #[cfg_attr(windows, link_name = "GetProcAddress")]
    fn find(library: *mut c_void, symbol: *const c_char) -> *mut c_void;
}

type Call = fn(&mut Trip) -> u32;

pub struct Recorder(*mut State);

impl Recorder {
    pub fn at(path: Option<PathBuf>) -> Self {
        let path = CString::new(path.unwrap().to_str().unwrap()).unwrap();
        unsafe {
            let get = find(open(path.as_ptr(), 1), c"fake_thread_state".as_ptr());
            Self(transmute::<*mut c_void, extern "C" fn() -> *mut State>(get)())
        }
    }

    pub fn answer(&self, result: u32) {
        unsafe { (*self.0).result = result }
    }

    /// The symbol that the last call reached, and the bytes of its arguments there.
    pub fn last(&self) -> (&'static str, Vec<u8>) {
        let state = unsafe { &*self.0 };
        let symbol = unsafe { CStr::from_ptr(state.symbol) }.to_str().unwrap();
        (symbol, state.arguments[..state.size].to_vec())
    }

    /// Returns how many it has checked.
    pub fn check_all(&self, calls: &[(&str, Call)]) -> usize {
        calls.iter().for_each(|&(symbol, call)| self.check(symbol, call));
        calls.len()
    }

    /// The call must reach `symbol` with its arguments, and bring back the fake's answer.
    fn check(&self, symbol: &str, call: Call) {
        // A count in a struct is half of an address, which must be too large for checks to follow.
        const MARGIN: usize = 1 << 18;
        let mut room = vec![0usize; MARGIN + 8192];
        let start = if (room.as_ptr() as u32 as usize) < 8 * MARGIN { MARGIN } else { 0 };
        let memory = &mut room[start..start + 8192];
        let address = memory.as_ptr();
        memory.fill(address as usize);

        let mut trip = Trip { sent: Vec::new(), memory: address };
        self.answer(12345);
        let result = call(&mut trip);
        assert_eq!(self.last(), (symbol, trip.sent));
        // These two answer for themselves where the driver gives no text.
        assert!(result == 12345 || symbol.starts_with("cuGetError"), "{symbol}");
    }
}

/// Makes up arguments of any type, each different, and keeps their bytes.
pub struct Trip {
    sent: Vec<u8>,
    /// Every word points here, so no check can find a null at any depth.
    memory: *const usize,
}

impl Trip {
    pub fn next<T>(&mut self) -> T {
        let start = self.sent.len();
        match size_of::<T>() {
            8 => self.sent.extend((self.memory as usize + 128 * start).to_ne_bytes()),
            size => self.sent.extend((start..start + size).map(|i| 0x81 + i as u8)),
        }
        unsafe { self.sent[start..].as_ptr().cast::<T>().read_unaligned() }
    }
}
