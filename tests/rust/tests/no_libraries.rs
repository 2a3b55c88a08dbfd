//! CULOAD_NVRTC, CULOAD_NVJITLINK and CULOAD_NVML name a file that is not there.

use std::ffi::CStr;
use std::ptr::null_mut;

use cuload_sys::nvjitlink::*;
use cuload_sys::nvml::*;
use cuload_sys::nvrtc::*;
use cuload_sys::{has, nvjitlink, nvml, nvrtc};

#[test]
fn calls_fail_and_name_the_file() {
    let errors: [Box<dyn std::error::Error>; 3] = unsafe {
        [
            nvrtcVersion(&mut 0, &mut 0).result().unwrap_err().into(),
            nvJitLinkCreate(&mut null_mut(), 0, null_mut()).result().unwrap_err().into(),
            nvmlInit().result().unwrap_err().into(),
        ]
    };
    let starts = [
        "NVRTC_ERROR_INTERNAL_ERROR (11): ",
        "NVJITLINK_ERROR_INTERNAL (6): ",
        "NVML_ERROR_LIBRARY_NOT_FOUND (12): ",
    ];
    for (error, start) in errors.iter().map(ToString::to_string).zip(starts) {
        assert!(error.starts_with(start) && error.contains("absent.so"), "{error}");
    }
}

#[test]
fn probes_answer_no() {
    assert_eq!((nvrtc_version(), nvrtc_path(), nvrtc::resolve_all()), (None, None, 0));
    assert_eq!((nvjitlink_version(), nvml_version()), (None, None));
    assert!(!has!(nvrtcVersion) && !has!(nvJitLinkCreate) && !has!(nvmlInit));
    let error: nvml::Error = nvml::load().unwrap_err();
    assert_eq!(error.reason(), Some(&*nvml::last_error()));
}

#[test]
fn name_that_no_file_can_have_gets_the_code_of_any_unusable_file() {
    macro_rules! check {
        ($($library:ident),*) => {$(
            let code = |name| unsafe { $library::load_from(name) }.unwrap_err().code();
            assert_eq!(code("a\0b"), code("/absent.so"));
        )*};
    }
    check!(nvrtc, nvjitlink, nvml, cuload_sys);
}

#[test]
fn codes_have_texts() {
    let text = unsafe { CStr::from_ptr(nvrtcGetErrorString(NVRTC_ERROR_COMPILATION)) };
    assert_eq!(text, c"NVRTC_ERROR_COMPILATION");
    let error = NVML_ERROR_NOT_SUPPORTED.result().unwrap_err();
    assert_eq!(error.to_string(), "NVML_ERROR_NOT_SUPPORTED (3): not supported");
}

#[test]
fn structs_start_with_their_versions() {
    assert_eq!(nvmlMemory_v2_t::default().version, 2 << 24 | 40);
    assert_eq!(nvmlGpuFabricInfo_v2_t::default().version, 2 << 24 | 36);
    let profiles = nvmlWorkloadPowerProfileProfilesInfo_t::default().perfProfile;
    assert!(profiles.iter().all(|each| each.version == nvmlWorkloadPowerProfileInfo_v1));
    assert_eq!(nvmlVgpuMetadata_t::default().version, 0); // An output.
}

#[test]
fn constants_fit_what_takes_them() {
    let id = NVML_FI_PWR_SMOOTHING_ENABLED.into();
    assert_eq!(nvmlFieldValue_t { fieldId: id, ..Default::default() }.fieldId, 251);
    let masks: [u64; 2] = [nvmlEventTypeClock | nvmlEventTypePState, NVML_RUSD_POLL_ALL];
    assert_eq!(masks, [20, u64::MAX]);
}

#[test]
#[deny(ambiguous_glob_imports)]
fn modules_that_are_imported_together_leave_common_names_to_variables() {
    let (version, path, symbol) = (nvml_version(), nvrtc_path(), nvml::symbol_address("nvmlInit"));
    assert_eq!((version, path, symbol), (None, None, None));
}
