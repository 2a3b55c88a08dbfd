"""NVIDIA's own NVRTC, nvJitLink and NVML, which work without a GPU."""

import re
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from libraries.layouts import number
from support import REAL, ROOT, WARNINGS, api, real_folder, real_headers, real_library, run
from targets import CLEAN, GLIBC, machine_has_driver

WRAPPED = "-Wl,--wrap=dlopen,--wrap=open,--wrap=access,--wrap=realpath,--wrap=glob"
NVML_RELEASES = {"470": 0, "535": 12020, "550": 12040}  # 470 does not say before it is initialised
DROPPED = re.compile(r"nvrtcGetNVVM\w*|nvmlDevice(Ccu\w+|[GS]et(Supported)?PowerModes?)")
# Exports that no release's header declares. There was no toolkit 12.7.
UNDECLARED = re.compile(
    r"__nvrtc\w+|__nvJitLink(API|\w+_12_7|GetLinkedLTOIR\w*_13_[012])"
    r"|nvml(InternalGetExportTable|Retry_NvRmControl|GetBlacklist\w+)"
)


@pytest.fixture
def target():
    return GLIBC


def exports(file):
    return set(re.findall(r" T (\w+)", run("nm", "-D", "--defined-only", file).stdout))


def build(folder, *includes):
    objects = [GLIBC.file(f"{name}/pair.o") for name in ["nvrtc", "nvjitlink"]]
    sources = [Path(__file__).with_name("build_kernel.c"), ROOT / "tests/loader/machine.c"]
    flags = [*WARNINGS, *(f"-I{include}" for include in includes), WRAPPED, "-ldl"]
    run("cc", *sources, *objects, *flags, "-o", folder / "program")
    return folder / "program"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    stand_ins = [ROOT / "include/compat-nvrtc", ROOT / "include/compat-nvjitlink"]
    return build(tmp_path_factory.mktemp("real"), *stand_ins)


def environment(folder, **wheels):
    """A virtual environment with these wheels, as links."""
    for name, version in wheels.items():
        packages = folder / "lib/python3.12/site-packages"
        packages.mkdir(parents=True, exist_ok=True)
        run("cp", "-rsf", f"{real_folder(name, version).resolve()}/.", packages)
    return folder


def linked_kernel(program, folder, *how, **settings):
    """Runs the program on a machine with nothing else. Returns the release of its NVRTC."""
    settings |= {"TEST_ROOT": "/nonexistent", "TEST_HIDE_DRIVER": 1}
    words = [f"{name}={value}" for name, value in settings.items()]
    done = run(*CLEAN, *words, program, folder / "cubin", *how, cwd=folder)
    with (folder / "cubin").open("rb") as file:
        cubin = ELFFile(file)
        assert cubin["e_machine"] == "EM_CUDA"
        assert cubin.get_section_by_name(".text._Z5applyPi").data_size > 0
    assert done.stderr == ""
    return done.stdout.strip()


@pytest.mark.parametrize(
    ("compiler", "linker", "how"),
    [
        ("11.8.89", "12.0.140", "ptx"),
        ("12.9.86", "12.9.86", "lto"),
        ("13.0.88", "13.5.79", "ptx"),
        ("13.5.79", "13.5.79", "lto"),
    ],
)
def test_one_binary_compiles_and_links_with_each_release(program, compiler, linker, how, tmp_path):
    venv = environment(tmp_path / "my [env]", nvrtc=compiler, nvjitlink=linker)
    assert linked_kernel(program, tmp_path, how, VIRTUAL_ENV=venv) == compiler[:4]


def test_of_real_ones_the_driver_decides_and_the_linker_matches(program, machine, tmp_path):
    venv = environment(tmp_path / "venv", nvrtc="12.9.86", nvjitlink="12.9.86")
    environment(venv, nvrtc="13.5.79", nvjitlink="13.5.79")
    conda = environment(tmp_path / "conda", nvrtc="11.8.89", nvjitlink="12.0.140")
    places = {"VIRTUAL_ENV": venv, "CONDA_PREFIX": conda}
    commands = ["nvjitlink.version", "nvrtc.version"]
    assert machine.ask(*commands, **places) == [13050, 13050]
    for driver, right in {"13.2": [12090, 12090], "12.4": [12000, 11080]}.items():
        machine.driver(driver)
        assert machine.ask(*commands, **places) == right


@pytest.mark.parametrize(
    ("compiler", "linker"),
    [("12.9.86", "12.0.140"), ("12.9.86", "12.9.86"), ("13.5.79", "13.5.79")],
)
def test_pairs_replace_the_link_flags_under_nvidias_headers(compiler, linker, tmp_path):
    """The linker's header calls symbols of its own release, which 12.9's library may not have."""
    program = build(tmp_path, real_headers("nvrtc", compiler), real_headers("nvjitlink", linker))
    venv = environment(tmp_path / "venv", nvrtc="12.9.86", nvjitlink="12.9.86")
    assert linked_kernel(program, tmp_path, VIRTUAL_ENV=venv) == "12.9"


@pytest.mark.parametrize("version", ["11.8.89", "12.9.86"])
def test_run_path_with_an_empty_entry_takes_nothing_from_the_working_directory(machine, version):
    for name in ["libpthread.so.0", "librt.so.1", "libdl.so.2", "libm.so.6"]:
        machine.fake(name, release="planted")
    file = real_library("nvrtc", version)
    options = {"cwd": machine.root, "FAKE_ANNOUNCE": 1, "CULOAD_NVRTC": file}
    assert machine.ask("nvrtc.version", **options) == [number(version)]


@pytest.mark.parametrize(("name", "version"), [(n, v) for n in REAL for v in REAL[n]])
def test_library_has_each_function_from_the_release_that_the_spec_says(machine, name, version):
    file, functions = real_library(name, version), api(name).functions_on("linux")
    release = NVML_RELEASES[version] if name == "nvml" else number(version)
    commands = [f"{name}.version", *(f"{name}.has {f.symbol}" for f in functions)]
    reported, *found = machine.ask(*commands, **{api(name).library.setting: file})
    assert reported == release
    missing = {f.symbol for f, has in zip(functions, found, strict=True) if not has}
    promised = {f.symbol for f in functions if release and api(name).assured(f) <= release}
    assert {symbol for symbol in missing & promised if not DROPPED.fullmatch(symbol)} == set()
    assert len(missing) < len(functions) / 2


@pytest.mark.parametrize("name", REAL)
def test_spec_and_exports_agree(name):
    """Debian's NVML is years old, so the stub speaks for the later ones, up to its own release."""
    versions, newest = ([*REAL[name], "stub"], 13010) if name == "nvml" else (REAL[name], 13050)
    exported = set().union(*(exports(real_library(name, version)) for version in versions))
    known = {s: f.toolkit for f in api(name).functions.values() for s in (f.symbol, *f.synonyms)}
    assert {s for s in exported - known.keys() if not UNDECLARED.fullmatch(s)} == set()
    absent = {symbol for symbol in known.keys() - exported if known[symbol] <= newest}
    assert {symbol for symbol in absent if not DROPPED.fullmatch(symbol)} == set()


def test_missing_function_names_the_release_that_it_needs(machine):
    file = real_library("nvrtc", "11.8.89")
    status, error = machine.ask("nvrtc.heap_size", "nvrtc.error", CULOAD_NVRTC=file)
    assert (status, error) == (11, f"nvrtcGetPCHHeapSize: needs NVRTC 12.8, and {file} is 11.8")


@pytest.mark.parametrize("version", REAL["nvml"])
def test_real_nvml_gives_its_own_answers(machine, version):
    file = real_library("nvml", version)
    commands = ["nvml.newest_abi", "nvml.init", "nvml.text 3", "nvml.path"]
    newest, status, text, path = machine.ask(*commands, LD_LIBRARY_PATH=file.parent)
    assert (newest, text, path) == (13 if version == "470" else 1, "Not Supported", str(file))
    assert status == 9 or machine_has_driver()


@pytest.mark.parametrize(
    ("name", "soname"), [("nvrtc", "libnvrtc.so.13"), ("nvml", "libnvidia-ml.so.1")]
)
def test_nvidias_stub_is_never_called(machine, name, soname):
    link = machine.root / soname
    link.symlink_to(real_library(name, "stub"))
    commands = [f"{name}.version", f"{name}.error", f"{name}.text 0"]
    version, error, text = machine.ask(*commands, LD_LIBRARY_PATH=machine.root)
    assert (version, error) == (0, f"cannot use {link}: it is the toolkit's link-time stub")
    assert text.lower().endswith("success")
    real = real_library(name, REAL[name][-1])
    path = f"{machine.root}:{real.parent}"
    assert machine.ask(f"{name}.path", LD_LIBRARY_PATH=path) == [str(real)]
