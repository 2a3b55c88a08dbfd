//! Every function here only reads.

use std::ptr::null_mut;

use cuload_sys::nvml::*;

use crate::compare;
use crate::timing::*;

fn failed<T, E>(result: Result<T, E>) -> u32 {
    result.is_err().into()
}

pub unsafe fn table() {
    if let Err(error) = nvmlInit().result() {
        return println!("\nThe rows of NVML need a GPU: {error}");
    }
    heading(nvml_path(), "nvml-wrapper");
    let wrapper = nvml_wrapper::Nvml::init().unwrap();
    let theirs = wrapper.device_by_index(0).unwrap();
    let (mut device, mut number, mut memory) = (null_mut(), 0, nvmlMemory_v2_t::default());
    let mut buffer = [0; NVML_DEVICE_NAME_V2_BUFFER_SIZE as usize];
    let (name, room) = (buffer.as_mut_ptr(), buffer.len() as u32);
    nvmlDeviceGetHandleByIndex(0, &mut device).result().unwrap();

    compare!(5000, nvmlDeviceGetCount(&raw mut number), peer: failed(wrapper.device_count()));
    compare!(5000, nvmlDeviceGetName(device, name, room), peer: failed(theirs.name()));
    compare!(200, nvmlDeviceGetMemoryInfo_v2(device, &raw mut memory),
        peer: failed(theirs.memory_info()));
    if nvmlDeviceGetPowerUsage(device, &mut number) == NVML_SUCCESS {
        compare!(2000, nvmlDeviceGetPowerUsage(device, &raw mut number),
            peer: failed(theirs.power_usage()));
    }
}
