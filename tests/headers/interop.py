"""The headers of a platform, and whether this machine can compile them."""

import functools

from support import ROOT, lacking, need, run

COMPAT = ROOT / "include" / "compat"
PER_THREAD = "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"
STEMS = {
    "linux": ["cuda", "cudaProfiler", "cudaGL", "cudaEGL", "cudaVDPAU"],
    "windows": ["cuda", "cudaProfiler", "cudaGL", "cudaD3D9", "cudaD3D10", "cudaD3D11"],
}
GRAPHICS = {
    "linux": ["GL/gl.h", "EGL/egl.h", "EGL/eglext.h", "vdpau/vdpau.h"],
    "windows": ["d3d9.h", "d3d10_1.h", "d3d11.h", "GL/gl.h"],
}


def includes(names):
    return "".join(f"#include <{name}>\n" for name in names)


def all_headers(platform):
    """NVIDIA's Direct3D typedef headers spell their includes in a case that only Windows finds."""
    ends = [".h", "Typedefs.h"] if platform == "linux" else [".h"]
    return includes(GRAPHICS[platform] + [stem + end for stem in STEMS[platform] for end in ends])


@functools.cache
def compiler(platform):
    if platform == "windows":
        return need("x86_64-w64-mingw32-gcc", "apt install gcc-mingw-w64-x86-64")
    if run("cc", "-E", "-", input=includes(GRAPHICS[platform]), check=False).returncode:
        lacking("graphics headers", "apt install libgl-dev libegl-dev libvdpau-dev")
    return "cc"
