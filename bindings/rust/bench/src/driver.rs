use std::ffi::c_void;
use std::process::Command;
use std::ptr::null_mut;
use std::time::Instant;
use std::{env, mem};

use cudarc::driver::sys as cudarc;
use cuload_sys::cuda12::*;
use cuload_sys::symbol_address;
use libloading::Library;

use crate::compare;
use crate::timing::*;

const NAMES: [&str; 3] = ["pointer", "cuload-sys", "cudarc"];
const DRIVER: &str = "libcuda.so.1";
const PTX: &str = ".version 6.3\n.target sm_50\n.address_size 64\n.visible .entry nop() { ret; }\0";

/// Microseconds until the first call of this process returns.
pub unsafe fn first_call(who: &str, mapped: bool) -> f64 {
    mem::forget(mapped.then(|| Library::new(DRIVER).unwrap()));
    let mut version = 0;
    let start = Instant::now();
    match who {
        "cuload-sys" => cuDriverGetVersion(&mut version).0,
        "cudarc" => cudarc::cuDriverGetVersion(&mut version) as u32,
        _ => look_up::<unsafe extern "C" fn(_) -> u32>("cuDriverGetVersion")(&raw mut version),
    };
    let elapsed = start.elapsed();
    assert!(version > 0);
    elapsed.as_secs_f64() * 1e6
}

unsafe fn look_up<F: Copy>(symbol: &str) -> F {
    let library = mem::ManuallyDrop::new(Library::new(DRIVER).unwrap());
    *library.get(symbol).unwrap()
}

pub unsafe fn table() {
    heading(cuload_sys::driver_path(), "cudarc");
    for state in ["mapped", "not mapped"] {
        row(&format!("First call, driver {state}, µs"), |route| {
            let mut fresh = Command::new(env::current_exe().unwrap());
            let said = fresh.args(["first", NAMES[route as usize], state]).output().unwrap().stdout;
            String::from_utf8(said).unwrap().trim().parse().unwrap()
        });
    }
    let (mut number, mut context, mut module, mut nop) = (0, null_mut(), null_mut(), null_mut());
    compare!(100_000, cuDriverGetVersion(&raw mut number));
    if let Err(error) = cuInit(0).result() {
        return println!("The other rows need a GPU: {error}");
    }
    cuDevicePrimaryCtxRetain(&mut context, 0).result().unwrap();
    cuCtxSetCurrent(context).result().unwrap();
    cuModuleLoadData(&mut module, PTX.as_ptr().cast()).result().unwrap();
    cuModuleGetFunction(&mut nop, module, c"nop".as_ptr()).result().unwrap();
    let (warp, none) = (CU_DEVICE_ATTRIBUTE_WARP_SIZE, null_mut::<*mut c_void>());
    let stream: CUstream = null_mut();
    compare!(100_000, cuCtxGetCurrent(&raw mut context));
    compare!(100_000, cuDeviceGetAttribute(&raw mut number, warp, 0));
    compare!(500, cuLaunchKernel(nop, 1, 1, 1, 1, 1, 1, 0, stream, none, none),
        before: cuCtxSynchronize());
}
