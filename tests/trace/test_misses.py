"""Functions that the program looks up and the driver lacks."""

import json
import re

import pytest

from support import BUILD, api, real_driver
from tracing import GET, RECORDER, compile_c, python, trace

UNGUARDED = """
    #include <cuload.h>
    int main(void) {
        CUdevice device;
        CUcontext context;
        cuStreamGetDevice(0, &device);
        cuStreamGetDevice(0, &device);
        return cuCtxGetCurrent(&context) == CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER;
    }
"""
NEEDS = "needs CUDA 12.8 (driver 570)"


def miss_lines(text):
    return re.findall(r"(?m)^\[\d+\] (\w+) was looked up, and the driver lacks it: needs", text)


def listed(text):
    return re.findall(r"(?m)^    (\w+) needs CUDA", text)


def on_12_2(code, *options):
    done = trace("--pretend=12.2", *options, *python(GET + code), driver=real_driver("595"))
    return done.stderr


@pytest.fixture(scope="module")
def unguarded(tmp_path_factory):
    app = tmp_path_factory.mktemp("unguarded") / "app"
    return compile_c(app, UNGUARDED, BUILD / "libcuload.a", "-ldl")


def test_unguarded_call_through_cuload_has_one_line_among_the_failures(unguarded):
    said = trace("-Z", "-e", "cuStream*", "--pretend=12.2", unguarded, driver=real_driver("595"))
    line = f"cuStreamGetDevice was looked up, and the driver lacks it: {NEEDS}\n"
    assert said.stderr.partition("] ")[2] == line


def test_summary_does_not_promise_that_an_old_driver_will_do(unguarded):
    said = trace("-c", "--pretend=12.2", unguarded, driver=real_driver("595")).stderr
    assert said.splitlines()[-4:] == [
        "The driver lacks 1 function that the program looked up, to call or to probe:",
        f"    cuStreamGetDevice {NEEDS}",
        "Oldest driver for the calls seen: CUDA 4.0, for cuCtxGetCurrent",
        "Oldest driver for the failed look-ups: CUDA 12.8 (driver 570), for cuStreamGetDevice",
    ]
    assert "look" not in trace("-cl", unguarded, driver=real_driver("595")).stderr


def assert_import_is_missed(*command):
    driver = real_driver("595")
    said = trace("-c", "--pretend=12.2", *command, driver=driver, check=False).stderr
    assert "undefined symbol: cuStreamGetDevice" in said
    assert said.endswith("look-ups: CUDA 12.8 (driver 570), for cuStreamGetDevice\n")
    assert "look" not in trace("-c", *command, driver=driver).stderr


@pytest.mark.parametrize("flag", ["-Wl,-z,lazy", "-Wl,-z,now", "-no-pie", "-fno-plt"])
def test_import_that_the_driver_lacks_is_a_failed_look_up(flag, tmp_path):
    assert_import_is_missed(compile_c(tmp_path / "app", UNGUARDED, real_driver("595"), flag))


def test_import_of_a_plugin_is_one_too(tmp_path):
    plugin = compile_c(tmp_path / "plugin", UNGUARDED, real_driver("595"), "-shared", "-fPIC")
    assert_import_is_missed(*python(f"CDLL({str(plugin)!r}).main()"))


def test_import_of_a_library_that_leaves_the_driver_to_the_program_is_one_too(tmp_path):
    library = compile_c(tmp_path / "library", UNGUARDED, "-shared", "-fPIC", "-Dmain=work")
    main = "int work(void); int main(void) { return work(); }"
    assert_import_is_missed(compile_c(tmp_path / "app", main, library, real_driver("595")))


def test_timeline_alone_does_not_hide_it(unguarded, tmp_path):
    done = trace("-j", tmp_path / "json", "--pretend=12.2", unguarded, driver=real_driver("595"))
    assert listed(done.stderr) == ["cuStreamGetDevice"]
    assert json.loads((tmp_path / "json").read_text())["traceEvents"]


@pytest.mark.parametrize(("driver", "options"), [("575", []), ("595", ["--pretend=12.9"])])
@pytest.mark.parametrize(
    "lookup",
    [
        "hasattr(cuda, name)",
        "CDLL('libcuda.so.1', RTLD_GLOBAL), hasattr(CDLL(None), name)",
        "CDLL(None).dlsym(None, name.encode())",
        "get(name, 12090)",
        "get(name, 13000)",
        "cuda.cuGetProcAddress(name.encode(), byref(c_void_p()), 13000, c_uint64(0))",
    ],
)
def test_each_kind_of_lookup_is_seen_on_a_real_and_a_pretended_old_driver(driver, options, lookup):
    code = f"for name in 'cuInit', 'cuMemGetMemPool', 'cuNonsense': {lookup}"
    said = trace("-Zcl", *options, *python(GET + code), driver=real_driver(driver)).stderr
    assert miss_lines(said) == listed(said) == ["cuMemGetMemPool"]


def test_request_names_the_version_of_the_function_that_it_asked_for():
    code = "get('cuMemcpyBatchAsync', 12080), get('cuMemcpyBatchAsync', 13000)"
    assert miss_lines(on_12_2(code)) == ["cuMemcpyBatchAsync", "cuMemcpyBatchAsync_v2"]


def test_driver_is_not_blamed_for_what_it_has_or_another_library_gives():
    code = f"""
assert not get('cuMemAllocAsync', 11000) and not hasattr(CDLL('libm.so.6'), 'cuInit')
assert CDLL('{BUILD}/libcuload.so.1').cuStreamGetDevice
"""
    assert "look" not in on_12_2(code, "-cl")


def test_hundreds_of_probes_are_counted_and_do_not_hide_the_last_lookup():
    new = [f.symbol for f in api().functions_on("linux") if api().assured(f) > 11000]
    code = f"for name in {new} + ['cuStreamGetDevice']: hasattr(cuda, name)"
    said = trace("-Z", "--pretend=11.0", *python(code), driver=RECORDER).stderr
    assert len(new) > 200 and said.count("\n") < 20
    assert miss_lines(said) == new[:8]
    assert f"lacks {len(new)} functions" in said and f"... {len(new) - 8} looked up" in said
    assert listed(said) == [*new[-7:], "cuStreamGetDevice"]


def test_filter_chooses_among_them_and_the_oldest_driver_counts_all():
    said = on_12_2("hasattr(cuda, 'cuFuncLoad'), get('cuStreamGetDevice')", "-cl", "-e", "cuFunc*")
    assert miss_lines(said) == listed(said) == ["cuFuncLoad"]
    assert said.endswith("for cuStreamGetDevice\n")


def test_dlsym_still_searches_from_its_caller(tmp_path):
    source = """
        #include <dlfcn.h>
        int cuInit(int flags) { return 100 + ((int (*)(int))dlsym(RTLD_NEXT, "cuInit"))(flags); }
        int finds_itself(void) { return dlsym(RTLD_DEFAULT, "finds_itself") != 0; }
    """
    link = "-D_GNU_SOURCE", "-shared", "-fPIC", "-Wl,--no-as-needed", RECORDER
    plugin = compile_c(tmp_path / "plugin.so", source, *link)
    code = f"plugin = CDLL('{plugin}'); print(plugin.cuInit(7), plugin.finds_itself())"
    assert trace(*python(code)).stdout == "107 1\n"
