//! The twin of facts.c. The arguments are a module and "layouts" or "view", and then perhaps the
//! version that NVML is to report.

#![allow(deprecated, unused_unsafe)]

use std::env;
use std::ffi::{c_char, c_void, CStr, CString};
use std::mem::{align_of, size_of};
use std::ptr::null_mut;

fn print(name: &str, first: i64, second: usize) {
    println!("{name} {first} {second}");
}

fn print_member<R, M>(name: &str, record: &R, member: &M) {
    let offset = member as *const M as i64 - record as *const R as i64;
    print(name, offset, size_of::<M>());
}

fn print_name(name: &str, symbol: &str) {
    println!("{name} {symbol}");
}

macro_rules! layout {
    ($type:ident) => {
        print(stringify!($type), size_of::<$type>() as i64, align_of::<$type>())
    };
}

macro_rules! member {
    ($type:ident, $name:literal, $($path:tt)*) => {{
        let record = $type::default();
        print_member(concat!(stringify!($type), ".", $name), &record, unsafe { &record $($path)* })
    }};
}

macro_rules! size {
    ($type:ident) => {
        print(stringify!($type), size_of::<$type>() as i64, 0)
    };
}

macro_rules! value {
    ($name:ident $($number:tt)*) => {
        print(stringify!($name), $name $($number)* as i64, 0)
    };
}

macro_rules! stamp {
    ($type:ident, $member:ident) => {
        print(concat!(stringify!($type), "::default"), $type::default().$member.into(), 0)
    };
}

macro_rules! text {
    ($name:ident) => {
        print_name(stringify!($name), $name.to_str().unwrap())
    };
}

macro_rules! name {
    ($name:ident) => {
        print_name(stringify!($name), $name::SYMBOL)
    };
}

macro_rules! within {
    ($($module:ident)::+, $file:literal) => {{
        use $($module)::+::*;
        include!(concat!(env!("CASES"), $file))
    }};
}

/// An NVML of which every function gives the version.
unsafe extern "C" fn look_up(_: *const c_char, _: *mut c_void) -> *mut c_void {
    unsafe extern "C" fn give_version(text: *mut c_char, _: u32) -> u32 {
        let version: &CStr = &CString::new(env::args().nth(3).unwrap()).unwrap();
        text.copy_from(version.as_ptr(), version.count_bytes() + 1);
        0
    }
    give_version as *mut c_void
}

fn main() {
    let arguments: Vec<String> = env::args().collect();
    if arguments.len() > 3 {
        let code = unsafe { cuload_sys::nvml::cuload_nvml_load_with(Some(look_up), null_mut()) };
        code.result().unwrap();
    }
    match (&*arguments[1], &*arguments[2]) {
        ("crate", "layouts") => within!(cuload_sys, "/cuda/layouts.rs"),
        ("crate", _) => within!(cuload_sys, "/cuda/view.rs"),
        ("per_thread", _) => within!(cuload_sys::per_thread, "/cuda/view.rs"),
        ("cuda12", _) => within!(cuload_sys::cuda12, "/cuda/view.rs"),
        ("cuda12::per_thread", _) => within!(cuload_sys::cuda12::per_thread, "/cuda/view.rs"),
        ("cuda11", _) => within!(cuload_sys::cuda11, "/cuda/view.rs"),
        ("cuda11::per_thread", _) => within!(cuload_sys::cuda11::per_thread, "/cuda/view.rs"),
        ("nvrtc", "layouts") => within!(cuload_sys::nvrtc, "/nvrtc/layouts.rs"),
        ("nvrtc", _) => within!(cuload_sys::nvrtc, "/nvrtc/view.rs"),
        ("nvjitlink", "layouts") => {}
        ("nvjitlink", _) => within!(cuload_sys::nvjitlink, "/nvjitlink/view.rs"),
        ("nvml", "layouts") => within!(cuload_sys::nvml, "/nvml/layouts.rs"),
        ("nvml", _) => within!(cuload_sys::nvml, "/nvml/view.rs"),
        (other, _) => panic!("no module {other}"),
    }
}
