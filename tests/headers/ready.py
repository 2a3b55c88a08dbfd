"""Where the headers of NVRTC, nvJitLink and NVML are: NVIDIA's, and our stand-ins."""

import re

from cuload_gen.versions import release_name
from support import CACHE, REAL, ROOT, api, real_headers, run

INCLUDE = ROOT / "include"
# A release of each major version, oldest first.
RELEASES = REAL | {"nvml": ("11.8", "12.9", release_name(api("nvml").toolkits[-1]))}


def nvidias(name, release=None):
    release = release or RELEASES[name][-1]
    return CACHE / "toolkits/nvml" / release if name == "nvml" else real_headers(name, release)


def stand_in(name):
    return INCLUDE / api(name).library.compat_folder


def include(name):
    return f"#include <{api(name).headers[0]}>\n"


def preprocessed(name, folder, *flags):
    """With its macros, and less all that the C library's headers have."""

    def lines(text):
        command = ["cc", "-E", "-P", "-dD", f"-I{folder}", *flags, "-xc", "-"]
        return run(*command, input=text).stdout.splitlines()

    standard = set(lines("#include <stdint.h>\n#include <stdlib.h>\n"))
    return "\n".join(line for line in lines(include(name)) if line not in standard)


def functions_in(text):
    return set(re.findall(r"(?m)^(?!#).*?\b(nv(?:rtc|JitLink|ml)[A-Z]\w*(?<!_t))\s*\(", text))
