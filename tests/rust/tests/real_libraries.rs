//! Over NVIDIA's NVRTC 12.9, nvJitLink 12.0 and NVML 535, none of which needs a GPU for this.

use std::ffi::{c_void, CStr};
use std::ptr::{null, null_mut};

use cuload_sys::nvjitlink::*;
use cuload_sys::nvml::*;
use cuload_sys::nvrtc::*;
use cuload_sys::{has, nvrtc};

unsafe fn program(source: &CStr) -> Result<nvrtcProgram, nvrtc::Error> {
    let mut program = null_mut();
    nvrtcCreateProgram(&mut program, source.as_ptr(), null(), 0, null(), null()).result()?;
    Ok(program)
}

#[test]
fn versions_are_the_libraries() {
    let versions = [nvrtc_version(), nvjitlink_version(), nvml_version()];
    assert_eq!(versions, [12090, 12000, 12020].map(Some));
}

#[test]
fn failed_compile_is_the_librarys_and_has_a_log() -> Result<(), nvrtc::Error> {
    unsafe {
        let mut program = program(c"__global__ void f() { undeclared(); }")?;
        let error = nvrtcCompileProgram(program, 0, null()).result().unwrap_err();
        assert_eq!(error.to_string(), "NVRTC_ERROR_COMPILATION (6)");
        let mut size = 0;
        nvrtcGetProgramLogSize(program, &mut size).result()?;
        let mut log = vec![0; size];
        nvrtcGetProgramLog(program, log.as_mut_ptr()).result()?;
        assert!(CStr::from_ptr(log.as_ptr()).to_string_lossy().contains("undeclared"));
        nvrtcDestroyProgram(&mut program).result()
    }
}

#[test]
fn callback_can_cancel_a_compile() -> Result<(), nvrtc::Error> {
    extern "C" fn cancel(_: *mut c_void, _: *mut c_void) -> i32 {
        1
    }
    unsafe {
        let mut program = program(c"__global__ void f() {}")?;
        nvrtcSetFlowCallback(program, Some(cancel), null_mut()).result()?;
        assert_eq!(nvrtcCompileProgram(program, 0, null()), NVRTC_ERROR_CANCELLED);
        nvrtcDestroyProgram(&mut program).result()
    }
}

#[test]
fn function_of_a_newer_release_fails_alone() {
    assert!(has!(nvJitLinkCreate) && !has!(nvJitLinkVersion));
    let error = unsafe { nvJitLinkVersion(&mut 0, &mut 0) }.result().unwrap_err();
    let reason = error.reason().unwrap();
    assert!(["nvJitLinkVersion", "12.3", "12.0"].iter().all(|part| reason.contains(part)));
}

#[test]
fn nvmls_error_text_is_its_own() {
    let error = unsafe { nvmlDeviceGetCount(&mut 0) }.result().unwrap_err();
    assert_eq!(error.to_string(), "NVML_ERROR_UNINITIALIZED (1): Uninitialized");
}

#[test]
fn refused_argument_is_named() {
    let error = unsafe { nvrtcVersion(null_mut(), &mut 0) }.result().unwrap_err();
    let expected = "NVRTC_ERROR_INVALID_INPUT (3): nvrtcVersion: major must not be NULL";
    assert_eq!(error.to_string(), expected);
}
