#![doc = include_str!("../../../docs/rust.md")]

#[macro_use]
mod declare;
#[macro_use]
mod loader;
mod cuda;
mod error;
mod reason;
mod text;

#[cfg(feature = "nvjitlink")]
pub mod nvjitlink;
#[cfg(feature = "nvml")]
pub mod nvml;
#[cfg(feature = "nvrtc")]
pub mod nvrtc;

pub use cuda::*;
pub use error::Error;
