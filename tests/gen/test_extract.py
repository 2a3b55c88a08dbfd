"""The extractor, on NVIDIA's headers and on those headers with something added."""

import json

import pytest

from cuload_gen import project
from cuload_gen.errors import InputError
from cuload_gen.extract import layout, merge, release, toolkits
from cuload_gen.versions import major_of
from support import ROOT, SPEC, api, toolkit

DRIVER = project.library()
NEWEST = api().toolkits[-1]


def with_addition(folder, text, header="cuda.h"):
    """The newest toolkit with a line at the end of a header, and the number of that line."""
    for original in toolkit(NEWEST).glob("cuda*.h"):
        (folder / original.name).write_bytes(original.read_bytes())
    path = folder / header
    before = (path.read_bytes() if path.exists() else b"") + b"\n"
    # Other headers include cuda.h again, past its guard.
    path.write_bytes(
        before + f"#ifndef CUDAADDED_H\n#define CUDAADDED_H\n{text}\n#endif\n".encode()
    )
    return before.count(b"\n") + 3


def test_committed_spec_is_what_the_pinned_headers_give():
    pinned = toolkits.read(ROOT / "spec" / "toolkits.toml", "toolkits")
    releases = [release.read(DRIVER, toolkit(each.version), each.version) for each in pinned]
    assert layout.dumps(merge.merge(DRIVER, releases)) == SPEC.read_text()


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        ("typedef struct { int odd : 3; } CUodd;", "odd", "bit-field"),
        ("typedef struct { long odd; } CUodd;", "odd", "the type long"),
        ("typedef struct { char a; int odd __attribute__((packed)); } CUodd;", "odd", "attribute"),
        ("typedef struct { long double odd; } CUodd;", "odd", "the type"),
        ("typedef int CUodd[4];", "CUodd", "an array"),
        ("enum CUodd { CU_ODD };", "CUodd", "without a typedef"),
        ("extern int cuOdd;", "cuOdd", "VAR_DECL"),
        ("CUresult CUDAAPI cuOdd(int count, ...);", "cuOdd", "fixed list"),
        ("static inline CUresult cuOdd(void) { return cuInit(0); }", "cuOdd", "inline"),
        ("#define CU_ODD(x) ((x) + 1)", "CU_ODD", "macro"),
        ("#define CU_ODD 1.5", "CU_ODD", "macro"),
        ("#define cuOdd(x) cuInit(x)", "cuOdd", "macro"),
    ],
)
def test_unknown_construct_stops_with_header_line_and_name(text, name, cause, tmp_path):
    line = with_addition(tmp_path, text)
    with pytest.raises(InputError, match=rf"cuda\.h:{line}: {name}: .*{cause}"):
        release.read(DRIVER, tmp_path, NEWEST)


@pytest.mark.parametrize("header", ["cuda.h", "cudaNew.h"])
def test_function_that_no_parse_reaches_is_not_dropped(header, tmp_path):
    line = with_addition(tmp_path, "#ifdef __QNX__\nCUresult CUDAAPI cuOdd(void);\n#endif", header)
    with pytest.raises(InputError, match=f"{header}:{line + 1}: cuOdd"):
        release.read(DRIVER, tmp_path, NEWEST)


def test_function_without_a_versioned_typedef_is_not_given_a_guess(tmp_path):
    line = with_addition(tmp_path, "CUresult CUDAAPI cuOdd(void);")
    with pytest.raises(InputError, match=rf"cuda\.h:{line}: cuOdd: 0 PFN_ typedefs"):
        merge.merge(DRIVER, [release.read(DRIVER, tmp_path, NEWEST)])


def test_second_name_for_a_function_is_not_dropped(tmp_path):
    with_addition(tmp_path, "#define cuOdd cuInit")
    names = merge.merge(DRIVER, [release.read(DRIVER, tmp_path, NEWEST)])["names"]
    assert names["cuOdd"] == {str(major_of(NEWEST)): {"legacy": "cuInit"}}


def test_next_toolkit_adds_only_its_own_lines(tmp_path):
    addition = "CUresult CUDAAPI cuOdd(int *out); typedef CUresult (*PFN_cuOdd_v13990)(int *out);"
    with_addition(tmp_path, addition)
    newest = release.read(DRIVER, toolkit(NEWEST), NEWEST)
    before = layout.dumps(merge.merge(DRIVER, [newest]))
    after = layout.dumps(merge.merge(DRIVER, [newest, release.read(DRIVER, tmp_path, 13990)]))
    added = set(after.splitlines()) - set(before.splitlines())
    assert sorted(line.split('"')[1] for line in added) == ["cuOdd", "cuOdd", "toolkits"]
    assert json.loads(after)["functions"]["cuOdd"]["since"] == 13990


def test_pins_read_the_same_as_windows_saves_them(tmp_path):
    pins = tmp_path / "toolkits.toml"
    pins.write_bytes(b'\xef\xbb\xbf\r\ntoolkits = [\r\n"12.10.1",\r\n\r\n"12.4.127"]\r\n')
    assert [each.version for each in toolkits.read(pins, "toolkits")] == [12040, 12100]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('toolkits = ["12.4"]', "'12.4' is not a version"),
        ('toolkits = ["12.4.1", "12.4.2"]', "twice"),
        ("toolkits = [\n", "Invalid"),
    ],
)
def test_bad_pins_are_named(text, cause, tmp_path):
    (tmp_path / "pins.toml").write_text(text)
    with pytest.raises(InputError, match=f"pins.toml: .*{cause}"):
        toolkits.read(tmp_path / "pins.toml", "toolkits")
