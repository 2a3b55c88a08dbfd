use std::ptr::{null, null_mut};

use cudarc::nvrtc::sys as cudarc;
use cuload_sys::nvrtc::*;

use crate::compare;
use crate::timing::*;

pub unsafe fn table() {
    // cudarc goes first: cuload then takes the copy that the process has.
    let theirs = *cudarc::culib().get("nvrtcVersion").unwrap();
    assert_eq!(symbol_address("nvrtcVersion").map(|address| address.as_ptr()), Some(theirs));
    heading(nvrtc_path(), "cudarc");

    let (mut major, mut minor, mut size, mut program) = (0, 0, 0, null_mut());
    let source = c"extern \"C\" __global__ void fill(int *x) { x[threadIdx.x] = 1; }".as_ptr();
    nvrtcCreateProgram(&mut program, source, null(), 0, null(), null()).result().unwrap();
    nvrtcCompileProgram(program, 0, null()).result().unwrap();
    nvrtcGetPTXSize(program, &mut size).result().unwrap();
    let mut ptx = vec![0; size];

    compare!(100_000, nvrtcVersion(&raw mut major, &raw mut minor));
    compare!(100_000, nvrtcGetPTXSize(program, &raw mut size));
    compare!(20_000, nvrtcGetPTX(program, ptx.as_mut_ptr()));
}
