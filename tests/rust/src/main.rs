//! The twin of facts.c. The argument is "layouts", or the path of a module.

#![allow(deprecated, unused_unsafe)]

use std::mem::{align_of, size_of};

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
    ($name:ident, $value:expr) => {
        print(stringify!($name), $value as i64, 0)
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

fn main() {
    match std::env::args().nth(1).unwrap().as_str() {
        "layouts" => within!(cuload_sys, "/layouts.rs"),
        "crate" => within!(cuload_sys, "/view.rs"),
        "per_thread" => within!(cuload_sys::per_thread, "/view.rs"),
        "cuda12" => within!(cuload_sys::cuda12, "/view.rs"),
        "cuda12::per_thread" => within!(cuload_sys::cuda12::per_thread, "/view.rs"),
        "cuda11" => within!(cuload_sys::cuda11, "/view.rs"),
        "cuda11::per_thread" => within!(cuload_sys::cuda11::per_thread, "/view.rs"),
        other => panic!("no module {other}"),
    }
}
