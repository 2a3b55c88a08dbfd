//! Times cuload-sys beside cudarc, and beside a pointer straight into the driver.

use std::ffi::c_void;
use std::process::Command;
use std::ptr::null_mut;
use std::time::Instant;
use std::{env, mem};

use cudarc::driver::sys as cudarc;
use cuload_sys::cuda12::*;
use libloading::Library;

const ROUNDS: usize = 101;
const NAMES: [&str; 3] = ["pointer", "cuload-sys", "cudarc"];
const DRIVER: &str = "libcuda.so.1";
const PTX: &str = ".version 6.3\n.target sm_50\n.address_size 64\n.visible .entry nop() { ret; }\0";

fn main() {
    match &env::args().collect::<Vec<_>>()[1..] {
        [who, state] => println!("{}", unsafe { first_call(who, state == "mapped") }),
        _ => unsafe { table() },
    }
}

/// Microseconds until the first call of this process returns.
unsafe fn first_call(who: &str, mapped: bool) -> f64 {
    mem::forget(mapped.then(|| Library::new(DRIVER).unwrap()));
    let mut version = 0;
    let start = Instant::now();
    match who {
        "cuload-sys" => cuDriverGetVersion(&mut version).0,
        "cudarc" => cudarc::cuDriverGetVersion(&mut version) as u32,
        _ => pointer::<unsafe extern "C" fn(_) -> u32>("cuDriverGetVersion")(&raw mut version),
    };
    let elapsed = start.elapsed();
    assert!(version > 0);
    elapsed.as_secs_f64() * 1e6
}

unsafe fn pointer<F: Copy>(symbol: &str) -> F {
    let library = mem::ManuallyDrop::new(Library::new(DRIVER).unwrap());
    *library.get(symbol).unwrap()
}

/// Nanoseconds for each of `count` calls, all of which must succeed.
#[inline(never)]
fn per_call(count: u32, mut call: impl FnMut() -> u32) -> f64 {
    let start = Instant::now();
    let failures = (0..count).fold(0, |failures, _| failures | call());
    let elapsed = start.elapsed();
    assert_eq!(failures, 0);
    elapsed.as_secs_f64() * 1e9 / f64::from(count)
}

/// Prints the median of each, from rounds in which they take turns.
fn row(title: &str, mut measure: impl FnMut(usize) -> f64) {
    let mut times = [const { Vec::new() }; 3];
    for turn in 0..3 * ROUNDS {
        let who = (turn + turn / 3) % 3;
        times[who].push(measure(who));
    }
    let [pointer, ours, theirs] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!("| {title} | {pointer:.2} | {ours:.2} | {theirs:.2} | {:.2} |", ours / theirs);
}

/// One function by all three routes. cudarc is given the same bits under its own types.
macro_rules! compare {
    ($count:expr, $function:ident($($argument:expr),*)) => {{
        let direct: unsafe extern "C" fn($(inferred!($argument)),*) -> CUresult =
            pointer($function::SYMBOL);
        row(concat!("`", stringify!($function), "`, ns"), |who| {
            let _ = cuCtxSynchronize();
            match who {
                0 => per_call($count, || direct($($argument),*).0),
                1 => per_call($count, || $function($($argument),*).0),
                _ => per_call($count, || cudarc::$function($(same_bits($argument)),*) as u32),
            }
        });
    }};
}

macro_rules! inferred {
    ($argument:expr) => {
        _
    };
}

unsafe fn same_bits<From, To>(value: From) -> To {
    const { assert!(size_of::<From>() == size_of::<To>()) };
    mem::transmute_copy(&value)
}

unsafe fn table() {
    println!("Driver: {}", cuload_sys::driver_path().expect("a driver").display());
    println!("| Rust | {} | Ratio to cudarc |\n|---|---|---|---|---|", NAMES.join(" | "));
    for state in ["mapped", "not mapped"] {
        row(&format!("First call, driver {state}, µs"), |who| {
            let mut fresh = Command::new(env::current_exe().unwrap());
            let said = fresh.args([NAMES[who], state]).output().unwrap().stdout;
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
    compare!(500, cuLaunchKernel(nop, 1, 1, 1, 1, 1, 1, 0, stream, none, none));
}
