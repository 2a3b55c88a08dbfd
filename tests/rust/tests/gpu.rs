//! For `make test-gpu`.

use std::ptr::null_mut;

use cuload_sys::*;

#[test]
fn drivers_failure_is_not_blamed_on_a_refusal_that_was_ignored() -> Result<(), Error> {
    let mut context = null_mut();
    unsafe {
        cuInit(0).result()?;
        cuDevicePrimaryCtxRetain(&mut context, 0).result()?;
        cuCtxSetCurrent(context).result()?;
        let ignored = cuMemAlloc(null_mut(), 1);
        let error = cuMemAlloc(&mut 0, 0).result().unwrap_err();
        assert_eq!((error.code(), error.reason()), (ignored, None));
        cuDevicePrimaryCtxRelease(0).result()
    }
}
