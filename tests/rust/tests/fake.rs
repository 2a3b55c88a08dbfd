//! Over the recording fake of tests/fake, which CULOAD_DRIVER names.

use std::ffi::{c_char, c_ulong, c_void, CStr, CString};
use std::mem::{size_of, transmute};
use std::ptr::{null, null_mut};

use cuload_sys::*;

#[repr(C)]
struct State {
    symbol: *const c_char,
    size: usize,
    arguments: [u8; 256],
    calls: c_ulong,
    result: CUresult,
}

extern "C" {
    #[cfg_attr(unix, link_name = "dlopen")]
    #[cfg_attr(windows, link_name = "LoadLibraryA")]
    fn open(path: *const c_char, lazily: i32) -> *mut c_void;
    #[cfg_attr(unix, link_name = "dlsym")]
    #[cfg_attr(windows, link_name = "GetProcAddress")]
    fn find(library: *mut c_void, symbol: *const c_char) -> *mut c_void;
}

fn state() -> *mut State {
    let path = CString::new(driver_path().unwrap().to_str().unwrap()).unwrap();
    unsafe {
        let get = find(open(path.as_ptr(), 1), c"fake_thread_state".as_ptr());
        transmute::<*mut c_void, extern "C" fn() -> *mut State>(get)()
    }
}

fn answer(result: CUresult) {
    unsafe { (*state()).result = result }
}

/// The symbol that a call reaches, and the bytes of its arguments there.
fn seen(call: impl FnOnce() -> CUresult) -> (&'static str, Vec<u8>) {
    let state = state();
    let _ = call();
    let state = unsafe { &*state };
    let symbol = unsafe { CStr::from_ptr(state.symbol) }.to_str().unwrap();
    (symbol, state.arguments[..state.size].to_vec())
}

/// Makes up arguments of any type, each different, and keeps their bytes.
struct Trip {
    sent: Vec<u8>,
    /// Every word points here, so no check can find a null at any depth.
    memory: *const usize,
}

impl Trip {
    fn next<T>(&mut self) -> T {
        let start = self.sent.len();
        match size_of::<T>() {
            8 => self.sent.extend((self.memory as usize + 128 * start).to_ne_bytes()),
            size => self.sent.extend((start..start + size).map(|i| 0x81 + i as u8)),
        }
        unsafe { self.sent[start..].as_ptr().cast::<T>().read_unaligned() }
    }
}

#[test]
#[allow(deprecated, unused_variables)]
fn every_entry_point_reaches_its_symbol_with_its_arguments() {
    // A count in a struct is half of an address, which must be too large for the checks to follow.
    const MARGIN: usize = 1 << 18;
    let mut room = vec![0usize; MARGIN + 8192];
    let start = if (room.as_ptr() as u32 as usize) < 8 * MARGIN { MARGIN } else { 0 };
    let memory = &mut room[start..start + 8192];
    let address = memory.as_ptr();
    let mut checked = 0;
    let mut check = |symbol: &str, call: fn(&mut Trip) -> CUresult| {
        memory.fill(address as usize);
        let (sent, mut result) = (Vec::new(), CUDA_SUCCESS);
        let mut trip = Trip { sent, memory: address };
        answer(CUresult(12345));
        let arrived = seen(|| {
            result = call(&mut trip);
            result
        });
        assert_eq!(arrived, (symbol, trip.sent));
        // These two answer for themselves where the driver gives no text.
        assert!(result == CUresult(12345) || symbol.starts_with("cuGetError"), "{symbol}");
        checked += 1;
    };
    include!(concat!(env!("CASES"), "/calls.rs"));
    assert_eq!(checked, resolve_all());
}

#[test]
fn names_follow_their_module_within_one_program() {
    let host = [0u8].as_ptr().cast();
    unsafe {
        assert_eq!(seen(|| cuMemcpyHtoD(1, host, 1)).0, "cuMemcpyHtoD_v2");
        assert_eq!(seen(|| symbols::cuMemcpyHtoD(1, host, 1)).0, "cuMemcpyHtoD");
        assert_eq!(seen(|| per_thread::cuMemcpyHtoD(1, host, 1)).0, "cuMemcpyHtoD_v2_ptds");
        assert_eq!(seen(|| per_thread::cuMemcpyHtoD_v2(1, host, 1)).0, "cuMemcpyHtoD_v2_ptds");
        assert_eq!(seen(|| cuda12::cuCtxCreate(&mut null_mut(), 0, 0)).0, "cuCtxCreate_v2");
        assert_eq!(seen(|| cuCtxCreate(&mut null_mut(), null_mut(), 0, 0)).0, "cuCtxCreate_v4");
    }
}

#[test]
fn unknown_code_is_an_error_like_any_other() {
    answer(CUresult(12345));
    let error = unsafe { cuInit(0) }.result().unwrap_err();
    assert_eq!((error.code(), error.reason()), (CUresult(12345), None));
    assert_eq!(error.to_string(), "unknown CUDA error (12345)");
}

#[test]
fn refused_argument_is_named() {
    let error = unsafe { cuMemAlloc(null_mut(), 1) }.result().unwrap_err();
    let expected = "CUDA_ERROR_INVALID_VALUE (1): cuMemAlloc_v2: dptr must not be NULL";
    assert_eq!([error.to_string(), format!("{error:?}")], [expected; 2]);
    assert_eq!(Some(last_error().as_str()), error.reason());
}

#[test]
fn drivers_failure_is_not_blamed_on_an_earlier_refusal() {
    let refused = unsafe { cuMemAlloc(null_mut(), 1) }.result().unwrap_err();
    answer(refused.code());
    let error = unsafe { cuMemAlloc(&mut 0, 1) }.result().unwrap_err();
    assert_eq!(error.to_string(), "CUDA_ERROR_INVALID_VALUE (1): invalid value");
}

#[test]
fn drivers_failure_is_not_blamed_on_a_refusal_that_was_ignored() {
    answer(unsafe { cuMemAlloc(null_mut(), 1) });
    let error = unsafe { cuMemAlloc(&mut 0, 1) }.result().unwrap_err();
    assert_eq!((error.code(), error.reason()), (CUDA_ERROR_INVALID_VALUE, None));
}

#[test]
fn refusal_after_an_ignored_one_has_its_own_reason() {
    let _ = unsafe { cuMemAlloc(null_mut(), 1) };
    let error = unsafe { cuDeviceGetCount(null_mut()) }.result().unwrap_err();
    assert_eq!(error.reason(), Some("cuDeviceGetCount: count must not be NULL"));
}

#[test]
fn reason_is_given_once_to_a_caller_of_the_c_function() {
    let call: unsafe extern "C" fn(*mut i32) -> CUresult = cuDeviceGetCount;
    let code = unsafe { call(null_mut()) };
    assert_eq!(unsafe { cuload_take_error(code) }, unsafe { cuload_last_error() });
    assert_eq!(unsafe { cuload_take_error(code) }, null());
}

#[test]
fn probes_describe_the_driver() {
    assert_eq!((load(), driver_version()), (Ok(()), Some(CUDA_VERSION)));
    assert!(has("cuMemAlloc_v2") && has!(per_thread::cuGetProcAddress));
    assert!(!has("cuNothing") && !has("cuInit\0") && !has(""));
    assert_eq!(Result::from(unsafe { cuload_load(null()) }), Ok(()));
}
