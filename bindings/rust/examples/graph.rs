//! Captures a copy, a kernel and a copy back into a graph, launches it and verifies the numbers.

use std::ffi::{c_void, CStr};
use std::ptr::null_mut;
use std::slice;

// CUDA 11's names work with the most drivers. In per-thread mode the null stream can be captured.
use cuload_sys::cuda11::per_thread::*;
use cuload_sys::Error;

const COUNT: u32 = 256;
const BYTES: usize = COUNT as usize * 4;

/// `square(values)`: each thread of one block squares its own element.
const PTX: &str = "
.version 6.3
.target sm_50
.address_size 64
.visible .entry square(.param .u64 values) {
    .reg .u32 index, value;
    .reg .u64 element;
    ld.param.u64 element, [values];
    mov.u32 index, %tid.x;
    mad.wide.u32 element, index, 4, element;
    ld.u32 value, [element];
    mul.lo.u32 value, value, value;
    st.u32 [element], value;
    ret;
}\0";

fn main() -> Result<(), Error> {
    if let Err(error) = unsafe { cuInit(0) }.result() {
        println!("No GPU: {error}");
        return Ok(());
    }
    let (mut device, mut context, mut name) = (0, null_mut(), [0; 256]);
    unsafe {
        cuDeviceGet(&mut device, 0).result()?;
        cuDeviceGetName(name.as_mut_ptr(), name.len() as _, device).result()?;
        cuDevicePrimaryCtxRetain(&mut context, device).result()?;
        cuCtxSetCurrent(context).result()?;
        assert_eq!(squares()?, Vec::from_iter((0..COUNT).map(|i| i * i)));
        let name = CStr::from_ptr(name.as_ptr()).to_string_lossy();
        println!("Verified {COUNT} squares from a captured graph on {name}");
        cuDevicePrimaryCtxRelease(device).result()
    }
}

/// What this creates goes with the context, except for the graphs.
unsafe fn squares() -> Result<Vec<u32>, Error> {
    let (mut module, mut square, mut host, mut on_device) = (null_mut(), null_mut(), null_mut(), 0);
    cuModuleLoadData(&mut module, PTX.as_ptr().cast()).result()?;
    cuModuleGetFunction(&mut square, module, b"square\0".as_ptr().cast()).result()?;
    cuMemAllocHost(&mut host, BYTES).result()?;
    cuMemAlloc(&mut on_device, BYTES).result()?;

    let (stream, mut graph, mut executable) = (null_mut(), null_mut(), null_mut());
    let mut arguments = [&mut on_device as *mut CUdeviceptr as *mut c_void];
    let (arguments, extra) = (arguments.as_mut_ptr(), null_mut());
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL).result()?;
    cuMemcpyHtoDAsync(on_device, host, BYTES, stream).result()?;
    cuLaunchKernel(square, 1, 1, 1, COUNT, 1, 1, 0, stream, arguments, extra).result()?;
    cuMemcpyDtoHAsync(host, on_device, BYTES, stream).result()?;
    cuStreamEndCapture(stream, &mut graph).result()?;

    // Capture ran nothing: the graph reads its input when it is launched.
    let values = host.cast::<u32>();
    (0..COUNT).for_each(|i| values.add(i as usize).write(i));
    cuGraphInstantiateWithFlags(&mut executable, graph, 0).result()?;
    cuGraphLaunch(executable, stream).result()?;
    cuStreamSynchronize(stream).result()?;

    cuGraphExecDestroy(executable).result()?;
    cuGraphDestroy(graph).result()?;
    Ok(slice::from_raw_parts(values, COUNT as usize).to_vec())
}
