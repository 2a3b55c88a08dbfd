"""compat/: stand-ins that let a program written for NVIDIA's headers build on cuload.h."""

from cuload_gen import ctext
from cuload_gen.model import Api, Function

# The headers that make cuload.h declare each interop part.
PREREQUISITES = {
    "cudaGL.h": ["GL/gl.h"],
    "cudaEGL.h": ["EGL/egl.h", "EGL/eglext.h"],
    "cudaVDPAU.h": ["vdpau/vdpau.h"],
    "cudaD3D9.h": ["d3d9.h"],
    "cudaD3D10.h": ["d3d10_1.h"],
    "cudaD3D11.h": ["d3d11.h"],
}

# A stand-in is a system header, as a toolkit's usually is. That also allows #include_next.
PREAMBLE = """\
#ifdef __GNUC__
#pragma GCC system_header
#endif
"""

TOOLKITS_OWN = """\
/* {reason} */
#if defined(__has_include_next){condition}
#if __has_include_next(<{name}>)
#include_next <{name}>
#endif
#endif
"""

TYPEDEFS = """\
#include "{header}"

#ifndef CULOAD_IS_CUDA_H
/* NVIDIA's cuda.h came first, and only the typedefs of its own toolkit fit its types. */
#include_next <{name}>
#elif !defined({guard})
#define {guard}

#ifdef __cplusplus
extern "C" {{
#endif

{typedefs}

#ifdef __cplusplus
}}
#endif

{aliases}

#endif
"""


def emit(api: Api) -> dict[str, str]:
    files = {
        "builtin_types.h": TOOLKITS_OWN.format(
            reason="Programs include this header of the CUDA runtime, and use nothing from it.",
            condition="",
            name="builtin_types.h",
        )
    }
    for header in api.headers:
        files[header] = stand_in(header)
        name = header.replace(".h", "Typedefs.h")
        files[name] = typedefs(api, header, name)
    return {f"compat/{name}": ctext.BANNER + PREAMBLE + text for name, text in files.items()}


def stand_in(header: str) -> str:
    """The toolkit's header has the same guard as the part of cuload.h, which then adds nothing."""
    text = "".join(f"#include <{name}>\n" for name in PREREQUISITES.get(header, []))
    if header == "cuda.h":
        text += TOOLKITS_OWN.format(
            reason="A build that has a toolkit keeps it, unless it asks for cuload's declarations.",
            condition=" && !defined(CULOAD_CUDA_MAJOR) && !defined(CULOAD_EVERY_SYMBOL)",
            name=header,
        )
    else:
        text += '#include "cuda.h"\n' + TOOLKITS_OWN.format(
            reason="Where cuda.h is a toolkit's, so is this.",
            condition=" && !defined(CULOAD_IS_CUDA_H)",
            name=header,
        )
    return f'{text}#define CULOAD_ONLY {ctext.part_name(header)}\n#include "../cuload.h"\n'


def declared(api: Api, function: Function) -> str:
    types = api.needed_types(param.type.name for param in function.params)
    internal = any(each.internal for each in types)
    return ctext.both(ctext.on_platform(function), ctext.EVERY_SYMBOL if internal else "")


def typedefs(api: Api, header: str, name: str) -> str:
    functions = {f.pointer_type: f for f in api.functions.values() if f.header == header}
    aliases = {
        alias: targets
        for alias, targets in api.pointer_aliases.items()
        if any(target in functions for target in targets.values())
    }
    return TYPEDEFS.format(
        header=header,
        name=name,
        guard=name.upper().replace(".", "_"),
        typedefs=ctext.grouped(
            (declared(api, f), f"typedef CUresult (CUDAAPI *{pointer})({f.c_params});")
            for pointer, f in functions.items()
        ),
        aliases=ctext.defines(api, aliases),
    )
