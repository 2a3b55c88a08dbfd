//! One test, since a process loads one driver. FAKE names it, in a folder with an awkward name.

use std::path::PathBuf;

use cuload_sys::*;

#[test]
fn bad_paths_are_explained_and_a_good_one_then_loads() {
    for (path, cause) in [("absent/driver", "absent"), ("a\0b", "not a valid file name")] {
        let error = unsafe { load_from(path) }.unwrap_err();
        assert_eq!(error.code(), CUDA_ERROR_SHARED_OBJECT_INIT_FAILED);
        assert!(error.to_string().contains(cause), "{error}");
    }
    let fake = PathBuf::from(std::env::var_os("FAKE").unwrap());
    unsafe { load_from(&fake) }.unwrap();
    assert_eq!(driver_path().unwrap().canonicalize().unwrap(), fake.canonicalize().unwrap());
}
