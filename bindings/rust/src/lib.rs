#![doc = include_str!("../../../docs/rust.md")]

#[macro_use]
mod declare;
mod error;
#[rustfmt::skip]
#[allow(deprecated, non_camel_case_types, non_snake_case, non_upper_case_globals)]
mod generated;
mod loader;
mod reason;

pub use error::Error;
pub use generated::*;
pub use loader::*;
pub use reason::cuload_take_error;
