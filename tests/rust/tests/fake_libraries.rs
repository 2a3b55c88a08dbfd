//! Over the recording fakes that CULOAD_NVRTC, CULOAD_NVJITLINK and CULOAD_NVML name.

#![allow(deprecated, unused_variables)]

mod recorder;

use cuload_sys::{has, nvjitlink, nvml, nvrtc};
use recorder::Recorder;

// The one that gives a code's text returns no status, and is not among the round trips.

#[test]
fn every_entry_point_of_nvrtc_reaches_its_symbol_with_its_arguments() {
    use nvrtc::*;
    let checked =
        Recorder::at(nvrtc_path()).check_all(&include!(concat!(env!("CASES"), "/nvrtc/calls.rs")));
    assert_eq!(checked + 1, resolve_all());
}

#[test]
fn every_entry_point_of_nvjitlink_reaches_its_symbol_with_its_arguments() {
    use nvjitlink::*;
    let checked = Recorder::at(nvjitlink_path())
        .check_all(&include!(concat!(env!("CASES"), "/nvjitlink/calls.rs")));
    assert_eq!(checked, resolve_all());
}

#[test]
fn every_entry_point_of_nvml_reaches_its_symbol_with_its_arguments() {
    use nvml::*;
    let checked =
        Recorder::at(nvml_path()).check_all(&include!(concat!(env!("CASES"), "/nvml/calls.rs")));
    assert_eq!(checked + 1, resolve_all());
}

#[test]
fn has_asks_the_library_that_a_function_belongs_to() {
    assert!(has!(nvrtc::nvrtcVersion) && has!(nvjitlink::nvJitLinkCreate));
    assert!(has!(nvml::nvmlInit) && has!(nvml::nvmlErrorString));
    assert!(!nvrtc::has("nvmlInit_v2") && nvml::symbol_address("nvrtcVersion").is_none());
}

#[test]
fn unknown_code_names_its_library() {
    Recorder::at(nvrtc::nvrtc_path()).answer(12345);
    let error = unsafe { nvrtc::nvrtcVersion(&mut 0, &mut 0) }.result().unwrap_err();
    assert_eq!(error.to_string(), "unknown NVRTC error (12345)");
}

#[test]
fn librarys_failure_is_not_blamed_on_a_refusal_that_was_ignored() {
    use nvrtc::*;
    Recorder::at(nvrtc_path()).answer(unsafe { cuload_nvrtc_load(c"another".as_ptr()) }.0);
    let error = unsafe { nvrtcVersion(&mut 0, &mut 0) }.result().unwrap_err();
    assert_eq!(error.to_string(), "NVRTC_ERROR_INTERNAL_ERROR (11)");
}

#[test]
fn each_library_keeps_its_own_reason() {
    assert_eq!((nvrtc::load(), nvml::load()), (Ok(()), Ok(())));
    let first = unsafe { nvrtc::cuload_nvrtc_load(c"another".as_ptr()) };
    let second = unsafe { nvml::cuload_nvml_load(c"another".as_ptr()) };
    assert_ne!(nvrtc::last_error(), nvml::last_error());
    assert_eq!(first.result().unwrap_err().reason(), Some(&*nvrtc::last_error()));
    assert_eq!(second.result().unwrap_err().reason(), Some(&*nvml::last_error()));
}
