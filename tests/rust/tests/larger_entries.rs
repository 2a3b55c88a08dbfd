//! Over tests/libraries/processes.c, as one of the drivers whose process entries have 32 bytes.

use std::ptr::NonNull;

use cuload_sys::nvml::*;

#[test]
fn processes_are_read_right_and_nothing_is_overrun() -> Result<(), Error> {
    let mut infos = [nvmlProcessInfo_t { pid: 7, ..Default::default() }; 4];
    let (device, mut count) = (NonNull::dangling().as_ptr(), 3);
    unsafe { nvmlDeviceGetComputeRunningProcesses(device, &mut count, infos.as_mut_ptr()) }
        .result()?;
    assert_eq!(infos.map(|info| info.pid), [100, 101, 102, 7]);
    Ok(())
}
