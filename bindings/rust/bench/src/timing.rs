//! A table whose columns are the three routes to a function: a pointer, cuload-sys and a peer.

use std::arch::asm;
use std::ffi::c_void;
use std::mem;
use std::path::PathBuf;
use std::ptr::NonNull;
use std::time::Instant;

const ROUNDS: usize = 101;

#[derive(Clone, Copy)]
pub enum Route {
    Pointer,
    Cuload,
    Peer,
}

pub const ROUTES: [Route; 3] = [Route::Pointer, Route::Cuload, Route::Peer];

pub fn heading(library: Option<PathBuf>, peer: &str) {
    println!("\nLibrary: {}", library.expect("the library").display());
    println!("| Rust | pointer | cuload-sys | {peer} | Ratio to {peer} |\n|---|---|---|---|---|");
}

/// Nanoseconds for each of `count` calls, all of which must succeed.
///
/// Where a loop lies in its cache line can add a cycle, which is a fifth of the shortest call. The
/// compiler starts a loop at a multiple of 16 bytes, so this is the mean over all four such places.
pub fn per_call(count: u32, mut call: impl FnMut() -> u32) -> f64 {
    let each = count / 4;
    let times = [
        placed::<0>(each, &mut call),
        placed::<1>(each, &mut call),
        placed::<2>(each, &mut call),
        placed::<3>(each, &mut call),
    ];
    times.iter().sum::<f64>() / 4.0
}

#[inline(never)]
fn placed<const STEPS: usize>(count: u32, call: &mut impl FnMut() -> u32) -> f64 {
    let start = Instant::now();
    unsafe { asm!(".p2align 6", ".rept {}", "nop", ".p2align 4", ".endr", const STEPS) };
    for _ in 0..count {
        assert!(call() == 0);
    }
    start.elapsed().as_secs_f64() * 1e9 / f64::from(count)
}

/// Prints the median of each, from rounds in which they take turns.
pub fn row(title: &str, mut measure: impl FnMut(Route) -> f64) {
    let mut times = [const { Vec::new() }; 3];
    let mut order = ROUTES;
    for _ in 0..ROUNDS {
        for route in order {
            times[route as usize].push(measure(route));
        }
        order.rotate_left(1);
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
        row(concat!("`", stringify!($function), "`, ns"), |route| {
            $(let _ = $before;)?
            match route {
                Route::Pointer => per_call($count, || direct($($argument),*)),
                Route::Cuload => per_call($count, || $function($($argument),*).0),
                Route::Peer => per_call($count, || $peer),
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
