use std::ptr::null_mut;

use cuload_sys::*;

#[test]
fn calls_fail_and_say_where_the_driver_was_sought() {
    let mut version = -1;
    let error = unsafe { cuDriverGetVersion(&mut version) }.result().unwrap_err();
    assert_eq!((error.code(), version), (CUDA_ERROR_NO_DEVICE, -1));
    let library = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
    assert!(error.to_string().starts_with("CUDA_ERROR_NO_DEVICE (100): "));
    assert!(error.reason().unwrap().contains(library), "{error}");
    assert_eq!(unsafe { cuCtxGetCurrent(&mut null_mut()) }.result(), Err(error));
}

#[test]
fn probes_answer_no() {
    assert_eq!((driver_version(), driver_path(), resolve_all()), (None, None, 0));
    assert!(!has("cuInit") && !has!(cuInit) && !has!(cuCtxAttach));
    assert_eq!(load().unwrap_err().code(), CUDA_ERROR_NO_DEVICE);
}

#[test]
fn enums_hold_any_value() {
    let values = [CU_MEMORYTYPE_HOST, CUmemorytype(12345)];
    assert_eq!(format!("{values:?}"), "[CU_MEMORYTYPE_HOST, CUmemorytype(12345)]");
}

#[test]
fn tensor_maps_are_aligned_to_128_at_every_major_version() {
    let maps: Vec<Box<cuda12::CUtensorMap>> = (0..100).map(|_| Box::default()).collect();
    assert!(maps.iter().all(|map| &raw const **map as usize & 127 == 0));
}

#[test]
fn flags_combine_with_each_other() {
    let (blocking, untimed) = (CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING);
    let mut flags = blocking | untimed;
    assert_eq!((u32::from(flags), u64::from(flags)), (3, 3));
    assert!(flags.contains(untimed) && !untimed.contains(flags));
    assert_eq!([flags & untimed, flags ^ blocking, flags & !blocking], [untimed; 3]);
    flags &= !untimed;
    flags |= CU_EVENT_INTERPROCESS;
    flags ^= blocking;
    assert_eq!(flags, CU_EVENT_INTERPROCESS);
}

#[test]
fn flags_combine_with_the_integers_that_functions_give() {
    let mut flags: u32 = 0x0a;
    assert_eq!(flags & CU_CTX_SCHED_MASK, CU_CTX_SCHED_YIELD.0);
    flags &= !CU_CTX_SCHED_MASK;
    flags |= CU_CTX_SCHED_SPIN;
    assert_eq!([flags, flags ^ CU_CTX_MAP_HOST, flags | CU_CTX_SCHED_YIELD], [9, 1, 11]);
}
