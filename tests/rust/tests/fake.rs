//! Over the recording fake of tests/fake, which CULOAD_DRIVER names.

mod recorder;

use std::ptr::{null, null_mut};

use cuload_sys::*;
use recorder::Recorder;

fn answer(result: CUresult) {
    Recorder::at(driver_path()).answer(result.0)
}

/// The symbol that the call has reached.
fn seen(_: CUresult) -> &'static str {
    Recorder::at(driver_path()).last().0
}

#[test]
#[allow(deprecated, unused_variables)]
fn every_entry_point_reaches_its_symbol_with_its_arguments() {
    let checked =
        Recorder::at(driver_path()).check_all(&include!(concat!(env!("CASES"), "/cuda/calls.rs")));
    assert_eq!(checked, resolve_all());
}

#[test]
fn names_follow_their_module_within_one_program() {
    let host = [0u8].as_ptr().cast();
    unsafe {
        assert_eq!(seen(cuMemcpyHtoD(1, host, 1)), "cuMemcpyHtoD_v2");
        assert_eq!(seen(symbols::cuMemcpyHtoD(1, host, 1)), "cuMemcpyHtoD");
        assert_eq!(seen(per_thread::cuMemcpyHtoD(1, host, 1)), "cuMemcpyHtoD_v2_ptds");
        assert_eq!(seen(per_thread::cuMemcpyHtoD_v2(1, host, 1)), "cuMemcpyHtoD_v2_ptds");
        assert_eq!(seen(cuda12::cuCtxCreate(&mut null_mut(), 0, 0)), "cuCtxCreate_v2");
        assert_eq!(seen(cuCtxCreate(&mut null_mut(), null_mut(), 0, 0)), "cuCtxCreate_v4");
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
    assert!(symbol_address("cuInit").is_some() && symbol_address("cuNothing").is_none());
    assert_eq!(Result::from(unsafe { cuload_load(null()) }), Ok(()));
}
