"""The headers of NVRTC, nvJitLink and NVML give the compiler the answers that NVIDIA's give."""

import re

import pytest

from cuload_gen.extract import layout, merge, toolkits
from cuload_gen.extract.release import read as read_release
from cuload_gen.versions import release_name
from headers.questions import about_layouts, about_values, answers
from headers.ready import RELEASES, functions_in, include, nvidias, preprocessed, stand_in
from support import ROOT, api, run

each_library = pytest.mark.parametrize("name", RELEASES)
NEWEST_FIELDS = f"-DCULOAD_NVML_RELEASE={api('nvml').toolkits[-1]}"
EVERY_SYMBOL = "-DNVML_NO_UNVERSIONED_FUNC_DEFS"


def words_in(text):
    return set(re.findall(r"\b[A-Za-z_]\w*", text))


def differences(name, questions, folder, *flags, before="", release=None):
    theirs, ours = (
        answers(include(name) + before, [f"-I{side}", NEWEST_FIELDS, *flags], questions, folder)
        for side in (nvidias(name, release), stand_in(name))
    )
    assert len(theirs) == len(questions) > 0
    return {key: (theirs[key], ours[key]) for key in theirs if theirs[key] != ours[key]}


@pytest.mark.parametrize(
    ("name", "flags"), [*((n, []) for n in RELEASES), ("nvml", [EVERY_SYMBOL])]
)
def test_no_identifier_of_the_newest_header_is_missing(name, flags):
    def identifiers(folder):
        text = re.sub(r"(?m)^(#define \w+).*", r"\1", preprocessed(name, folder, *flags))
        return words_in(text)

    missing = identifiers(nvidias(name)) - identifiers(stand_in(name))
    spared = r"NVML_POWER_SMOOTHING_IDX_FROM_FIELD_VAL\w*|__nvJitLink\w+"
    missing -= {"static", "extern", "inline", "return", "signed", "deprecated"}
    assert {word for word in missing if not re.fullmatch(spared, word)} == set()


@each_library
def test_prototypes_values_and_layouts_equal_the_newest_headers(name, tmp_path):
    text = preprocessed(name, nvidias(name))
    functions, words = functions_in(text), words_in(text)
    assert len(functions) > len(api(name).functions) * 0.9
    questions = {function: f"typeid({function}).name()" for function in functions}
    questions |= about_values(api(name), words) | about_layouts(api(name), words)
    # An ID that has moved is no constant, so it has the type of the member that takes it.
    moved = [each.name for each in api(name).constants.values() if api(name).moves(each)]
    assert differences(name, questions, tmp_path) == {f"type_of {n}": ("i", "j") for n in moved}


def test_nvmls_names_bind_to_the_same_symbols_and_each_symbol_has_its_prototype(tmp_path):
    def renames(folder):
        pairs = re.findall(r"#define (nvml\w+) (nvml\w+)", preprocessed("nvml", folder))
        return {(name, symbol) for name, symbol in pairs if symbol in api("nvml").functions}

    assert renames(nvidias("nvml")) == renames(stand_in("nvml")) != set()
    functions = functions_in(preprocessed("nvml", nvidias("nvml"), EVERY_SYMBOL))
    questions = {function: f"typeid({function}).name()" for function in functions}
    assert differences("nvml", questions, tmp_path, EVERY_SYMBOL) == {}


@each_library
def test_the_same_functions_are_deprecated(name):
    def deprecated(folder):
        text = re.sub(r"(?m)^#.*", "", preprocessed(name, folder))
        declarations = [each for each in text.split(";") if "((deprecated" in each]
        return functions_in("\n".join(declarations))

    declared = functions_in(preprocessed(name, nvidias(name)))
    assert deprecated(nvidias(name)) == deprecated(stand_in(name)) & declared


def test_nvmls_macros_with_arguments_give_the_same_results(tmp_path):
    text = preprocessed("nvml", nvidias("nvml"))
    calls = ["NVML_STRUCT_VERSION(Memory, 2)", "NVML_STRUCT_VERSION(GpuFabricInfo, 3) + 1"]
    calls += [
        f"NVML_CUDA_DRIVER_VERSION_{p}({v})" for p in ("MAJOR", "MINOR") for v in (9020, 13100)
    ]
    for word in ["0x12345678u", "0xfedcba9876543210ull", "1 | 0x2aa6"]:
        for field in re.findall(r"#define NVML_NVLINK_(BER_\w+)_SHIFT", text):
            calls.append(f"NVML_NVLINK_ERROR_COUNTER_BER_GET({word}, {field})")
        for field in re.findall(r"#define NVML_GPU_FABRIC_HEALTH_MASK_SHIFT(\w+)", text):
            calls.append(f"NVML_GPU_FABRIC_HEALTH_GET({word}, {field})")
            states = re.findall(rf"#define NVML_GPU_FABRIC_HEALTH_MASK{field}(\w+)", text)
            calls += [f"NVML_GPU_FABRIC_HEALTH_TEST({word}, {field}, {s})" for s in states]
    for bit in ["0", "31", "33", "254"]:
        calls += [f"(mask = {{}}, NVML_255_MASK_BIT_SET({bit}, mask), digest())"]
        calls += [f"NVML_255_MASK_BIT_GET({bit}, mask)", "NVML_255_MASK_BIT_GET_PTR(31, (&mask))"]
        calls += [f"(NVML_255_MASK_BIT_SET_PTR(({bit} / 2), (&mask)), digest())"]
    calls.append("bus_id(NVML_DEVICE_PCI_BUS_ID_FMT_ARGS(&pci))")
    for kind in ["", "PGPU_"]:
        calls += [f"{end} ? NVML_VGPU_{kind}VIRTUALIZATION_CAP_MIGRATION" for end in (0, 1)]
    before = """
        nvmlMask255_t mask;
        nvmlPciInfo_t pci = {.domain = 1, .bus = 2, .device = 3};
        unsigned digest() { unsigned d = 0; for (auto w : mask.mask) d = d * 31 + w; return d; }
        int bus_id(int a, int b, int c) { return a * 100 + b * 10 + c; }"""
    with_arguments = set(re.findall(r"#define (NVML_\w+)\(", text))
    assert all("SMOOTHING_IDX" in name for name in with_arguments - words_in(" ".join(calls)))
    questions = {f"{index} {call.replace('=', '')}": call for index, call in enumerate(calls)}
    assert differences("nvml", questions, tmp_path, before=before) == {}


def test_type_names_are_spelt_as_nvidias_header_spells_them(tmp_path):
    before = """
        namespace a { template <class T, int N> struct B {}; }
        using Pointer = const int *volatile; using Nested = a::B<a::B<char, 1>, 2>;
        using Reference = const Nested &; using Function = void (*)(Nested, ...);
        template <class T> std::string of() { std::string s; nvrtcGetTypeName<T>(&s); return s; }
        auto of(const std::type_info &t) { std::string s; nvrtcGetTypeName(t, &s); return s; }
    """
    types = ["unsigned", "Pointer", "Nested", "Reference", "Function"]
    questions = {
        call: f"{call}.c_str()" for t in types for call in (f"of<{t}>()", f"of(typeid({t}))")
    }
    flag = "-DNVRTC_GET_TYPE_NAME=1"
    assert differences("nvrtc", questions, tmp_path, flag, before=before) == {}
    ours = answers(include("nvrtc") + before, [f"-I{stand_in('nvrtc')}", flag], questions, tmp_path)
    assert ours["of<Pointer>()"] == "int const* volatile"


def values_in(name, folder, names, *flags):
    """The preprocessor and the compiler fill an array, so nothing has to run."""
    source = f"{include(name)}long long all[] = {{{', '.join(f'(long long){n}' for n in names)}}};"
    code = run("cc", "-w", "-S", f"-I{folder}", *flags, "-xc", "-", "-o", "-", input=source).stdout
    return dict(zip(names, re.findall(r"\.(?:quad|xword)\s+(\S+)", code), strict=True))


def test_at_each_release_nvmls_values_are_that_releases_but_for_limits():
    nvml, found = api("nvml"), set()
    numbers = {*nvml.enumerators, *(n for n, c in nvml.constants.items() if c.text is None)}
    for release in nvml.toolkits:
        folder = nvidias("nvml", release_name(release))
        names = sorted(words_in(preprocessed("nvml", folder)) & numbers)
        theirs = values_in("nvml", folder, names)
        ours = values_in("nvml", stand_in("nvml"), names, f"-DCULOAD_NVML_RELEASE={release}")
        found |= {name for name in names if theirs[name] != ours[name]}
    limits = r"\w+(_COUNT|_MAX|_MAX_LINKS|_NUM_PROFILE_PARAMS|All)|NVML_API_VERSION"
    mended = {"NVML_GPU_FABRIC_HEALTH_MASK_WIDTH_DEGRADED_BW"}  # was 0x11, for two bits
    assert {name for name in found if not re.fullmatch(limits, name)} == mended


@pytest.mark.parametrize(
    ("name", "release"), [(n, r) for n in ["nvrtc", "nvjitlink"] for r in RELEASES[n][:-1]]
)
def test_older_releases_have_the_same_values(name, release):
    """nvJitLink 12 has some later codes as macros for those that it gives instead."""
    text = re.sub(r"(?m)^#.*", "", preprocessed(name, nvidias(name, release)))
    names = sorted(words_in(text) & api(name).enumerators.keys())
    assert values_in(name, nvidias(name, release), names) == values_in(name, stand_in(name), names)


def test_committed_spec_of_nvml_is_what_the_pinned_headers_give():
    library = api("nvml").library
    pinned = toolkits.read(ROOT / "spec/toolkits.toml", "nvml")
    releases = [read_release(library, nvidias("nvml", t.release), t.version) for t in pinned]
    assert layout.dumps(merge.merge(library, releases)) == (ROOT / "spec/nvml.json").read_text()
