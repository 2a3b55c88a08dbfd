//! Over NVIDIA's driver 575, which is for CUDA 12.9 and needs no GPU for any of this.

use std::ptr::null_mut;

use cuload_sys::*;

#[test]
fn version_and_error_text_are_the_drivers() {
    let mut version = 0;
    unsafe { cuDriverGetVersion(&mut version) }.result().unwrap();
    assert_eq!((version, driver_version()), (12090, Some(12090)));
    let error = unsafe { cuDeviceGetCount(&mut 0) }.result().unwrap_err();
    assert_eq!(error.to_string(), "CUDA_ERROR_NOT_INITIALIZED (3): initialization error");
}

#[test]
fn function_of_a_newer_driver_fails_alone() {
    assert!(has!(cuda12::cuMemcpyBatchAsync) && !has!(cuMemcpyBatchAsync));
    let error = unsafe { cuCtxSynchronize_v2(null_mut()) }.result().unwrap_err();
    assert_eq!(error.code(), CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER);
    let text = error.to_string();
    assert!(["cuCtxSynchronize_v2", "13.0", "12.9"].iter().all(|part| text.contains(part)));
}

#[test]
fn per_thread_look_up_finds_per_thread_variants_unless_told_otherwise() {
    let find = |get: unsafe extern "C" fn(_, _, _, _, _) -> CUresult, flags: u32| {
        let (name, mut address) = (c"cuStreamQuery".as_ptr(), null_mut());
        unsafe { get(name, &raw mut address, 12000, flags.into(), null_mut()) }.result().unwrap();
        address
    };
    let legacy = find(cuGetProcAddress, 0);
    let own = find(cuGetProcAddress, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM.0);
    assert_ne!(legacy, own);
    assert_eq!(find(per_thread::cuGetProcAddress, 0), own);
    assert_eq!(find(per_thread::cuGetProcAddress, CU_GET_PROC_ADDRESS_LEGACY_STREAM.0), legacy);
}
