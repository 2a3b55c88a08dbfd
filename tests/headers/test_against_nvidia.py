"""Compiles the same questions against NVIDIA's headers and against ours, and compares answers.

The names to ask about come from NVIDIA's text, so a gap in the spec shows as a failure.
"""

import re

import pytest

from headers.interop import COMPAT, GRAPHICS, PER_THREAD, all_headers, compiler, includes
from headers.questions import about_layouts, about_values, answers
from support import api, run, toolkit

MAJORS = api().majors
NEWEST = api().newest_major
MODES = pytest.mark.parametrize("mode", [[], [PER_THREAD]], ids=["legacy", "per_thread"])
EACH_MAJOR = pytest.mark.parametrize("major", MAJORS)


def sides(major):
    return [f"-I{toolkit(MAJORS[major])}"], [f"-I{COMPAT}", f"-DCULOAD_CUDA_MAJOR={major}"]


def preprocess(platform, flags, *options, text=None):
    text = text or all_headers(platform)
    return run(compiler(platform), "-E", *flags, *options, "-", input=text).stdout


def own_text(platform, flags):
    """What comes from the CUDA headers themselves."""
    parts = re.split(r'(?m)^# \d+ "(.*)".*$', preprocess(platform, flags))
    files = zip(parts[1::2], parts[2::2], strict=True)
    return "".join(text for file, text in files if re.search(r"/cu(da|load)\w*\.h$", file))


def macros(platform, flags):
    def defined(text):
        return set(re.findall(r"#define (\w+)", preprocess(platform, flags, "-dM", text=text)))

    return defined(None) - defined(includes([*GRAPHICS[platform], "stdlib.h", "stdint.h"]))


def function_names(platform, flags):
    declared = set(re.findall(r"\b(cu[A-Z]\w*)\s*\(", own_text(platform, flags)))
    return sorted(
        declared | {name for name in macros(platform, flags) if re.match("cu[A-Z]", name)}
    )


def differences(major, flags, questions, folder):
    compiler("linux")
    text = "#define CUDA_ENABLE_DEPRECATED\n" + all_headers("linux")
    theirs, ours = (answers(text, side + flags, questions, folder) for side in sides(major))
    assert len(theirs) == len(questions) > 400
    return {key: (theirs[key], ours[key]) for key in theirs if theirs[key] != ours[key]}


@EACH_MAJOR
@MODES
@pytest.mark.parametrize("platform", ["linux", "windows"])
def test_each_name_binds_to_the_same_symbol_and_is_a_macro_in_the_same_cases(major, mode, platform):
    theirs, ours = (side + mode for side in sides(major))
    names = function_names(platform, theirs)
    names += sorted(name for name in macros(platform, theirs) if name.startswith("PFN_cu"))
    probes = "".join(f'@"{n}" {n}\n#ifdef {n}\n@"{n}" macro\n#endif\n' for n in names)

    def bound(flags):
        text = preprocess(platform, flags, "-P", text=all_headers(platform) + probes)
        return set(re.findall(r'@"(\w+)"(.*)', text.replace(" ", "")))

    assert len(names) > 400
    # NVIDIA has a few PFN_ macros for typedefs that do not exist, and we do not.
    known = {function.pointer_type for function in api().functions.values()}
    expected = bound(theirs)
    dangling = {n for n, to in expected if to.startswith("PFN_") and to not in known}
    assert len(dangling) < 10
    assert {pair for pair in expected ^ bound(ours) if pair[0] not in dangling} == set()


# Types whose tag changed after 11.8. C++ code sees the newest tag in every major.
RETAGGED = ("CUDA_BATCH_MEM_OP_NODE_PARAMS", "CUDA_MEM_ALLOC_NODE_PARAMS")


@EACH_MAJOR
@MODES
def test_each_prototype_and_pointer_typedef_mangles_the_same(major, mode, tmp_path):
    theirs = sides(major)[0] + mode
    names = function_names("linux", theirs)
    pointers = set(re.findall(r"\bPFN_cu\w+", own_text("linux", theirs)))
    questions = {name: f"typeid({name}).name()" for name in [*names, *pointers]}
    found = differences(major, mode, questions, tmp_path)
    retagged = RETAGGED if major == 11 else ()
    assert {
        key: pair for key, pair in found.items() if not any(t in pair[0] for t in retagged)
    } == {}


@pytest.mark.parametrize("platform", ["linux", "windows"])
@pytest.mark.parametrize("side", sides(NEWEST), ids=["nvidia", "stand_ins"])
def test_the_internal_view_has_every_symbol_with_a_compatible_prototype(platform, side):
    flags = [*side, "-D__CUDA_API_VERSION_INTERNAL"]
    functions = api().functions_on(platform)
    declared = set(re.findall(r"\b(cu[A-Z]\w*)\s*\(", own_text(platform, flags)))
    assert declared == {function.symbol for function in functions}
    again = "".join(f"#undef {f.symbol}\n{f.prototype};\n" for f in functions)
    run(
        compiler(platform), "-fsyntax-only", *flags, "-xc", "-", input=all_headers(platform) + again
    )


@pytest.mark.parametrize("platform", ["linux", "windows"])
def test_no_identifier_of_the_newest_toolkit_is_missing(platform):
    def identifiers(flags):
        # A PFN_ typedef need not name its parameters as its function does.
        text = re.sub(r"(PFN_\w+)[^;]*", r"\1", own_text(platform, flags))
        return set(re.findall(r"\b[A-Za-z_]\w*", text)) | macros(platform, flags)

    theirs, ours = map(identifiers, sides(NEWEST))
    missing = {name for name in theirs - ours if not name.startswith("__API_TYPEDEF_")}
    missing -= {
        "__CUDA_DEPRECATED",
        "_Alignas",
        "sizeof",
        "procAddressMask",
        "funcPtr",
        "__stdcall__",
    }
    assert missing == set()


@MODES
@pytest.mark.parametrize("header", ["cuda.h", "cudaProfiler.h", "cudaGL.h", "cudaEGL.h"])
def test_a_stand_in_takes_no_name_that_nvidias_header_leaves_to_programs(header, mode):
    """cupti.h defines CUDA_MEMCPY2D_v1 itself, and hand-written loaders cuStreamWaitEvent_ptsz."""
    text = includes([*GRAPHICS["linux"], "cuda.h", header])

    def names(folder):
        flags = [f"-I{folder}", *mode]
        found = re.findall(r"\b[A-Za-z_]\w*", preprocess("linux", flags, "-P", "-dD", text=text))
        return {name for name in found if re.match("cu[A-Z]|[A-Z_]{2}", name)}

    theirs = set().union(*(names(toolkit(version)) for version in api().toolkits))
    # The spec does not record that NVIDIA keeps these two superseded exports to itself.
    theirs |= {"cuStreamBeginCapture_ptsz", "cuTexRefSetAddress2D_v2"}
    assert {name for name in names(COMPAT) - theirs if "CULOAD" not in name} == set()


# Every struct has its newest layout in every major. These are the ones for which that is not
# just a matter of new members inside a union or in place of reserved bytes.
GREW = {
    "CUDA_CHILD_GRAPH_NODE_PARAMS": "gained ownership; only used inside a fixed-size union",
    "CUDA_EVENT_RECORD_NODE_PARAMS": "gained a context; only used inside a fixed-size union",
    "CUDA_EXT_SEM_SIGNAL_NODE_PARAMS_v2": "gained a context; only used inside a fixed-size union",
    "CUDA_EXT_SEM_WAIT_NODE_PARAMS_v2": "gained a context; only used inside a fixed-size union",
    "CUDA_HOST_NODE_PARAMS_v2": "gained a mode and a context; only used inside a fixed-size union",
    "CUdevSmResource": "gained counts and flags; only used inside a fixed-size union",
}
REALIGNED = {"CUdevResource", "CUdevResource_v1"}  # gained a pointer in place of padding
RENAMED = {"CUdevSmResourceSplit_flags", *RETAGGED}


def accounted_for(question, theirs, ours):
    what, name, *path = question.split()
    if path:
        grown = path[0] in ("host", "graph", "eventRecord", "extSemSignal", "extSemWait", "sm")
        padding = path[0].startswith(("reserved", "_oversize"))
        return theirs == "-1" or padding or (what == "size" and grown)
    if what == "type":
        return name in RENAMED
    grew = name in GREW or (what == "align" and name in REALIGNED)
    return what in ("size", "align") and grew and int(ours) > int(theirs)


@EACH_MAJOR
def test_values_and_layouts_equal_the_toolkits(major, tmp_path):
    theirs = sides(major)[0]
    words = set(re.findall(r"\w+", own_text("linux", theirs))) | macros("linux", theirs)
    questions = about_values(api(), words) | about_layouts(api(), words, major != NEWEST)
    questions["value CUDA_VERSION"] = "CUDA_VERSION"
    found = differences(major, [], questions, tmp_path)
    if major != NEWEST:
        found = {key: pair for key, pair in found.items() if not accounted_for(key, *pair)}
    assert found == {}


@EACH_MAJOR
def test_the_same_functions_are_deprecated(major):
    def deprecated(flags):
        pattern = r"__attribute__\(\(deprecated\)\)\s+CUresult\s+(\w+)"
        return set(re.findall(pattern, own_text("linux", [*flags, "-DCULOAD_API="])))

    theirs, ours = sides(major)
    assert deprecated(theirs) == deprecated(ours) & set(function_names("linux", theirs)) != set()
    assert deprecated([*ours, "-DCUDA_ENABLE_DEPRECATED"]) == set()
