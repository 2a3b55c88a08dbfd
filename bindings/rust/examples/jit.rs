//! Compiles two pieces of CUDA C++ with NVRTC, links them with nvJitLink, runs and verifies the
//! kernel, and reads the GPU's power through NVML. Without one of them it says what is missing,
//! and goes as far as it can.

use std::error::Error;
use std::ffi::{c_void, CStr, CString};
use std::ptr::{null, null_mut};

// In CUDA 12, cuDeviceGetUuid names the whole GPU even under MIG, and that is what has a meter.
use cuload_sys::cuda12::*;
use cuload_sys::nvjitlink::{self, *};
use cuload_sys::nvml::*;
use cuload_sys::nvrtc::{self, *};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const BLOCKS: u32 = 64;
const THREADS: u32 = 256;

const FUNCTION: &str = "__device__ unsigned square(unsigned n) { return n * n; }";
const KERNEL: &str = r#"
extern __device__ unsigned square(unsigned n);
extern "C" __global__ void squares(unsigned *values) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    values[index] = square(index);
}"#;

fn main() -> Result<()> {
    let has_gpu = found("GPU", unsafe { cuInit(0) }.result());
    let has_nvrtc = found("NVRTC", nvrtc::load());
    let has_linker = found("nvJitLink", nvjitlink::load());
    let has_nvml = found("NVML", unsafe { nvmlInit() }.result());

    let mut device = 0;
    unsafe {
        if has_gpu {
            cuDeviceGet(&mut device, 0).result()?;
        }
        if has_nvrtc && has_linker {
            let cubin = build(if has_gpu { capability(device)? } else { 80 })?;
            if has_gpu {
                run(device, &cubin)?;
            }
        }
        if has_nvml {
            if has_gpu {
                show_power(device)?;
            }
            nvmlShutdown().result()?;
        }
    }
    Ok(())
}

fn found(what: &str, result: std::result::Result<(), impl Error>) -> bool {
    result.map_err(|error| println!("No {what}: {error}")).is_ok()
}

/// Such as 90.
unsafe fn capability(device: CUdevice) -> Result<i32> {
    let get = |attribute| {
        let mut value = 0;
        cuDeviceGetAttribute(&mut value, attribute, device).result().map(|()| value)
    };
    let major = get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    Ok(major * 10 + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
}

/// A cubin. Neither library needs a GPU.
unsafe fn build(capability: i32) -> Result<Vec<u8>> {
    let architecture = CString::new(format!("-arch=sm_{capability}"))?;
    let (mut linker, mut size) = (null_mut(), 0);
    nvJitLinkCreate(&mut linker, 1, &mut architecture.as_ptr()).result()?;
    for source in [FUNCTION, KERNEL] {
        let ptx = compile(source, &architecture)?;
        let (data, name) = (ptx.as_ptr().cast(), b"part\0".as_ptr().cast());
        check_link(linker, nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, data, ptx.len(), name))?;
    }
    check_link(linker, nvJitLinkComplete(linker))?;

    nvJitLinkGetLinkedCubinSize(linker, &mut size).result()?;
    let mut cubin = vec![0; size];
    nvJitLinkGetLinkedCubin(linker, cubin.as_mut_ptr().cast()).result()?;
    nvJitLinkDestroy(&mut linker).result()?;
    println!("Compiled two parts and linked them into {size} bytes for sm_{capability}");
    Ok(cubin)
}

/// PTX whose functions can call those of another piece.
unsafe fn compile(source: &str, architecture: &CStr) -> Result<Vec<u8>> {
    let source = CString::new(source)?;
    let options = [architecture.as_ptr(), b"--relocatable-device-code=true\0".as_ptr().cast()];
    let (mut program, mut size) = (null_mut(), 0);
    nvrtcCreateProgram(&mut program, source.as_ptr(), null(), 0, null(), null()).result()?;
    if let Err(error) = nvrtcCompileProgram(program, 2, options.as_ptr()).result() {
        nvrtcGetProgramLogSize(program, &mut size).result()?;
        let mut log = vec![0; size + 1];
        nvrtcGetProgramLog(program, log.as_mut_ptr()).result()?;
        eprint!("{}", CStr::from_ptr(log.as_ptr()).to_string_lossy());
        return Err(error.into());
    }
    nvrtcGetPTXSize(program, &mut size).result()?;
    let mut ptx = vec![0; size];
    nvrtcGetPTX(program, ptx.as_mut_ptr().cast()).result()?;
    nvrtcDestroyProgram(&mut program).result()?;
    Ok(ptx)
}

unsafe fn check_link(linker: nvJitLinkHandle, code: nvJitLinkResult) -> Result<()> {
    let Err(error) = code.result() else { return Ok(()) };
    let mut size = 0;
    nvJitLinkGetErrorLogSize(linker, &mut size).result()?;
    let mut log = vec![0; size + 1];
    nvJitLinkGetErrorLog(linker, log.as_mut_ptr()).result()?;
    eprint!("{}", CStr::from_ptr(log.as_ptr()).to_string_lossy());
    Err(error.into())
}

/// What this creates goes with the context.
unsafe fn run(device: CUdevice, cubin: &[u8]) -> Result<()> {
    let (mut context, mut module, mut kernel) = (null_mut(), null_mut(), null_mut());
    cuDevicePrimaryCtxRetain(&mut context, device).result()?;
    cuCtxSetCurrent(context).result()?;
    cuModuleLoadData(&mut module, cubin.as_ptr().cast()).result()?;
    cuModuleGetFunction(&mut kernel, module, b"squares\0".as_ptr().cast()).result()?;

    let mut values = vec![0u32; (BLOCKS * THREADS) as usize];
    let (bytes, mut on_device) = (values.len() * 4, 0);
    cuMemAlloc(&mut on_device, bytes).result()?;
    let mut arguments = [&mut on_device as *mut CUdeviceptr as *mut c_void];
    let (stream, arguments, extra) = (null_mut(), arguments.as_mut_ptr(), null_mut());
    cuLaunchKernel(kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, stream, arguments, extra).result()?;
    cuMemcpyDtoH(values.as_mut_ptr().cast(), on_device, bytes).result()?;

    assert_eq!(values, Vec::from_iter((0..BLOCKS * THREADS).map(|i| i * i)));
    println!("Verified {} squares", values.len());
    Ok(cuDevicePrimaryCtxRelease(device).result()?)
}

/// NVML numbers the GPUs in another order than CUDA does, so only the UUID tells which is which.
unsafe fn show_power(device: CUdevice) -> Result<()> {
    let mut uuid = CUuuid::default();
    cuDeviceGetUuid(&mut uuid, device).result()?;
    let mut name = String::from("GPU");
    for (i, byte) in uuid.bytes.iter().enumerate() {
        let dash = if [0, 4, 6, 8, 10].contains(&i) { "-" } else { "" };
        name += &format!("{dash}{byte:02x}");
    }
    let (mut meter, mut milliwatts) = (null_mut(), 0);
    nvmlDeviceGetHandleByUUID(CString::new(&*name)?.as_ptr(), &mut meter).result()?;

    // Many GPUs have no such sensor, which is not the same as reading zero.
    if found("power reading", nvmlDeviceGetPowerUsage(meter, &mut milliwatts).result()) {
        println!("{name} draws {:.1} W", f64::from(milliwatts) / 1e3);
    }
    Ok(())
}
