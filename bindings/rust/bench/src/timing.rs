//! A table whose columns are the three routes to a function: a pointer, cuload-sys and a peer.

use std::ffi::c_void;
use std::mem;
use std::path::PathBuf;
use std::ptr::NonNull;
use std::time::Instant;

const ROUNDS: usize = 101;

pub fn heading(library: Option<PathBuf>, peer: &str) {
    println!("\nLibrary: {}", library.expect("the library").display());
    println!("| Rust | pointer | cuload-sys | {peer} | Ratio to {peer} |\n|---|---|---|---|---|");
}

/// Nanoseconds for each of `count` calls, all of which must succeed.
#[inline(never)]
pub fn per_call(count: u32, mut call: impl FnMut() -> u32) -> f64 {
    let start = Instant::now();
    let failures = (0..count).fold(0, |failures, _| failures | call());
    let elapsed = start.elapsed();
    assert_eq!(failures, 0);
    elapsed.as_secs_f64() * 1e9 / f64::from(count)
}

/// Prints the median of each, from rounds in which they take turns.
pub fn row(title: &str, mut measure: impl FnMut(usize) -> f64) {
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

/// A row for one function. The peer's call gives 0 on success; without one it is cudarc's, which
/// gets the same bits under its own types. `before` runs ahead of each round.
#[macro_export]
macro_rules! compare {
    ($count:expr, $function:ident($($argument:expr),*) $(, before: $before:expr)?) => {
        compare!($count, $function($($argument),*),
            peer: cudarc::$function($(same_bits($argument)),*) as u32 $(, before: $before)?)
    };
    ($count:expr, $function:ident($($argument:expr),*), peer: $peer:expr
        $(, before: $before:expr)?) => {{
        let direct: unsafe extern "C" fn($($crate::inferred!($argument)),*) -> u32 =
            pointer(symbol_address($function::SYMBOL));
        row(concat!("`", stringify!($function), "`, ns"), |who| {
            $(let _ = $before;)?
            match who {
                0 => per_call($count, || direct($($argument),*)),
                1 => per_call($count, || $function($($argument),*).0),
                _ => per_call($count, || $peer),
            }
        });
    }};
}

#[macro_export]
macro_rules! inferred {
    ($argument:expr) => {
        _
    };
}

pub unsafe fn same_bits<From, To>(value: From) -> To {
    const { assert!(size_of::<From>() == size_of::<To>()) };
    mem::transmute_copy(&value)
}

pub unsafe fn pointer<F>(address: Option<NonNull<c_void>>) -> F {
    same_bits(address.expect("the function"))
}
