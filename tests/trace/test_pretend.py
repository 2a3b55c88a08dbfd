"""--pretend: the program meets an older driver."""

import json

import pytest

from cuload_gen.versions import release_name
from support import api, real_driver, run
from tracing import GET, PROGRAMS, RECORDER, compile_c, finding, python, trace

# Every answer that a driver gives about its symbols, with addresses as the symbols that they are.
SURVEY = """
import json
symbols, names, versions = json.load(sys.stdin)
present = {cast(cuda[s], c_void_p).value: s for s in symbols if hasattr(cuda, s)}
answers = {"present": sorted(present.values())}
for name in names:
    for version in versions:
        for flags in (1, 2):
            old, new, status = c_void_p(1), c_void_p(1), c_int(-1)
            rest = version, c_uint64(flags), byref(status)
            answers[f"{name} {version} {flags}"] = [
                cuda.cuGetProcAddress(name.encode(), byref(old), *rest),
                cuda.cuGetProcAddress_v2(name.encode(), byref(new), *rest),
                *(present.get(found.value, found.value) for found in (old, new)),
                status.value,
            ]
json.dump(answers, sys.stdout)
"""
VERSION = "v = c_int(); cuda.cuDriverGetVersion(byref(v)); print(v.value)"


def test_newer_real_driver_answers_as_the_older_real_one_does():
    new, old = real_driver("595"), real_driver("575")
    exports = run("nm", "-D", "--defined-only", "--just-symbols", new).stdout.split()
    symbols = [symbol for symbol in exports if symbol[2].isupper()]
    names = sorted({f.name for f in api().functions.values()} | set(symbols))
    given = json.dumps([symbols, names, [11030, 12020, 12090, 13020, 99000]])
    truth = run(*python(SURVEY + VERSION), env=finding(old), input=given)
    pretence = trace("-c", "--pretend", "12.9", *python(SURVEY + VERSION), driver=new, input=given)
    assert pretence.stdout.endswith("}12090\n")
    told, expected = (json.loads(done.stdout[:-6]) for done in (pretence, truth))
    assert [(key, told[key], expected[key]) for key in told if told[key] != expected[key]] == []


@pytest.mark.parametrize("release", [11010, 12020, 12060, 13010])
def test_symbols_are_those_that_every_driver_of_the_version_has(release):
    functions = api().functions_on("linux")
    code = "print(*(symbol for symbol in sys.argv[1:] if hasattr(cuda, symbol)))"
    option = f"--pretend={release_name(release)}"
    done = trace(option, *python(code), *(f.symbol for f in functions), driver=RECORDER)
    assert done.stdout.split() == [f.symbol for f in functions if api().assured(f) <= release]


def test_version_of_a_function_that_came_early_gives_way_to_the_one_before():
    """Drivers may hand out cuLaunchHostFunc_v2 for 13.1, and only those of 13.2 all have it."""
    code = """
address = lambda function: cast(function, c_void_p).value
print(address(get("cuLaunchHostFunc", 13010)) == address(cuda.cuLaunchHostFunc))
print(cuda.cuGetProcAddress(b"cuInit", byref(c_void_p()), 13020, c_uint64(0)))
"""
    done = trace("--pretend", "13.1", *python(GET + code), driver=real_driver("595"))
    assert done.stdout == "True\n1\n"


def test_linked_program_finds_a_newer_symbol_missing(tmp_path):
    source = """
        int cuMemAllocAsync(void) __attribute__((weak)), cuFuncLoad(void *);
        int main(int argc, char **argv) { return argc > 1 ? cuFuncLoad(0) : !cuMemAllocAsync; }
    """
    app = compile_c(tmp_path / "app", source, RECORDER, "-Wl,-z,lazy")

    def under(version, *arguments):
        return trace("--pretend", version, app, *arguments, driver=real_driver("595"), check=False)

    assert (under("11.1").returncode, under("11.2").returncode) == (1, 0)
    assert "undefined symbol: cuFuncLoad" in under("12.3", "call").stderr
    assert "] cuFuncLoad(" in under("12.4", "call").stderr


def test_program_that_uses_cuload_is_told_the_pretended_version(tmp_path):
    source = """
        #include <cuload.h>
        #include <stdio.h>
        int main(void) {
            CUresult result = cuFuncLoad(0);
            printf("%d %d %s", CULOAD_HAS(cuFuncLoad), result, cuload_last_error());
        }
    """
    app = compile_c(tmp_path / "app", source, PROGRAMS.parent / "libcuload.a", "-ldl")
    said = trace("--pretend", "12.2", app, driver=real_driver("595")).stdout
    assert said.startswith("0 36 cuFuncLoad")
    assert "reports 12.2" in said


def test_function_that_the_spec_lacks_counts_as_newer():
    code = "print(hasattr(cuda, 'cuFromTheFuture'), get('cuFromTheFuture'), cuda.cudbgSessionId)"
    assert trace("--pretend", "12.2", *python(GET + code)).stdout.startswith("False None <")


def test_driver_cannot_be_made_newer():
    done = trace("--pretend", "12.5", *python(VERSION), check=False)
    assert (done.returncode, done.stdout) == (125, "12040\n")
    assert "cannot pretend 12.5: the driver is only CUDA 12.4" in done.stderr
    assert trace("--pretend", "12.4", *python(VERSION)).stdout == "12040\n"


@pytest.mark.parametrize("value", ["1.0", "99.0"])
def test_version_outside_those_known_is_refused(value):
    done = trace("--pretend", value, "echo", check=False)
    assert (done.returncode, done.stdout) == (125, "")
    assert f"cannot pretend {value}: the versions known are" in done.stderr
