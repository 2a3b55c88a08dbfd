"""The built jar: its JUnit suites over each driver, its facts against C, and its unpacking."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from cuload_gen import project
from java.jvm import HERE, JAR, JUDGES, ON_CLASS_PATH, built, java, judge, junit, struct_names
from support import BUILD, ROOT, api, fenced, real_driver, run, toolkit

FAKE = BUILD / "fake/libcuda.so.1"
VIEWS = {
    f"Cuda{'' if major == api().newest_major else major}{mode}": (major, bool(mode))
    for major in api().majors
    for mode in ("", "PerThread")
}


def test_calls_segments_and_types_over_the_fake_driver():
    junit("DispatchTest", "SegmentTest", "TypesTest", driver=FAKE, env={"ELF_FILE": FAKE})


def test_segments_are_checked_beside_a_plain_library_and_with_no_temporary_folder(tmp_path):
    flags = [f"-Djava.io.tmpdir={tmp_path}/missing", f"-Dcuload.library={BUILD}/libcuload.so.1"]
    junit("SegmentTest", flags=flags, driver=FAKE, env={"ELF_FILE": FAKE})


@pytest.fixture(scope="module")
def late_driver(tmp_path_factory):
    return built(tmp_path_factory.mktemp("late") / "libcuda.so.1", *HERE.glob("late_*.c"))


def test_older_driver_that_logs(tmp_path):
    junit("SmallDriverTest", driver=built(tmp_path / "libcuda.so.1", HERE / "small_driver.c"))


@pytest.mark.parametrize("env", [{}, {"SHARES_PAGE_TABLES": "1"}], ids=["staged", "direct"])
@pytest.mark.parametrize("suite", ["LifetimeTest", "GraphLifetimeTest"])
def test_what_the_device_uses_later_is_kept(suite, env, late_driver):
    junit(suite, driver=late_driver, env=env)


def test_updates_kernels_and_the_end_of_a_context(late_driver):
    junit("GraphUpdateTest", "KernelTest", "ContextTest", "FailureTest", driver=late_driver)


def test_kernel_reads_nothing_out_of_bounds_on_a_driver_that_does_not_tell_its_sizes(late_driver):
    junit("OldKernelTest", driver=late_driver, env={"TELLS_NO_SIZES": "1"})


def test_short_call_that_blocks_holds_up_nothing(late_driver):
    junit("BlockingTest", driver=late_driver, env={"LATE_DRIVER": "1"})


@pytest.mark.parametrize("trouble", ["interrupt", "library"])
def test_binding_works_after_trouble_at_its_first_call(trouble):
    done = java(*ON_CLASS_PATH, "Trouble", trouble, driver=FAKE)
    first = "0" if trouble == "interrupt" else "java.lang.UnsatisfiedLinkError"
    interrupted = "true" if trouble == "interrupt" else "false"
    assert done.stdout.split() == [first, first, interrupted, "0", "0"]


def test_no_driver():
    junit("NoDriverTest", env={"FAKE_DRIVER": FAKE})


@pytest.mark.parametrize(("name", "version"), [("575", 12090), ("595", 13020)])
def test_real_driver(name, version):
    junit("RealDriverTest", driver=real_driver(name), env={"VERSION": version})


@pytest.mark.parametrize("name", ["575", "595"])
def test_real_driver_may_log_to_another_binding(name):
    junit("OtherLoggerTest", driver=real_driver(name))


def test_every_struct_is_laid_out_as_the_c_compiler_lays_out_nvidias():
    names = struct_names(api())
    facts = java(*ON_CLASS_PATH, "Facts", "structs", *names).stdout
    assert facts.count("STRUCT(") == len(names)
    judge(f"#include <cuload.h>\n{JUDGES}{facts}", f"-I{ROOT}/include", "-DCULOAD_EVERY_SYMBOL")

    # NVIDIA's cuda.h has neither the interop structs nor those that it has dropped or hides.
    header = toolkit(api().toolkits[-1]) / "cuda.h"
    declared = set(re.findall(r"\w+", run("cc", "-E", header).stdout))
    theirs = [line for line in facts.splitlines() if re.split("[(,]", line)[1] in declared]
    assert len(theirs) > 0.8 * len(facts.splitlines())
    judge(JUDGES + "\n".join(theirs), "-include", header)


def test_names_and_constants_of_each_class_are_those_of_c():
    facts = java(*ON_CLASS_PATH, "Facts", "views", *VIEWS, driver=FAKE).stdout
    for view, (major, per_thread) in VIEWS.items():
        flags = [f"-I{ROOT}/include", f"-DCULOAD_CUDA_MAJOR={major}", "-DCULOAD_EVERY_SYMBOL"]
        constants = re.findall(rf"(?m)^{view} (CONSTANT.*)", facts)
        assert len(constants) == len(api().enumerators) + len(api().constants) + 1
        for direct3d, platform in ((False, []), (True, ["-D_WIN32", "-D__stdcall="])):
            lines = [line for line in constants if ("(CU_D3D" in line) == direct3d]
            judge("\n".join(["#include <cuload.h>", JUDGES, *lines]), *flags, *platform)

        reached = dict(re.findall(rf"(?m)^{view} BINDS\((\w+), (\w+)\)", facts))
        expected = {
            name: binding.symbol
            for name, binding in api().bindings(major, per_thread).items()
            if "linux" in api().functions[binding.symbol].platforms
        }
        assert {name: reached.get(name) for name in expected} == expected


def test_example_says_why_there_is_no_gpu_from_the_module_path():
    flags = ["-p", JAR, "--add-modules=cuload", "--enable-native-access=cuload"]
    stub = real_driver("stub")
    done = java(*flags, ROOT / "bindings/java/examples/Graph.java", driver=stub)
    assert done.stdout.startswith("No GPU: cuInit: CUDA_ERROR_STUB_LIBRARY (34): ")
    assert str(stub) in done.stdout
    assert not done.stderr


def example(*flags, **options):
    return java(*flags, *ON_CLASS_PATH, "Graph", driver="/no/such/driver", **options)


def test_concurrent_jvms_unpack_the_library_and_leave_nothing(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        runs = list(pool.map(example, [f"-Djava.io.tmpdir={tmp_path}"] * 6))
    assert all("/no/such/driver" in done.stdout for done in runs)
    assert not list(tmp_path.iterdir())


def test_jar_needs_no_temporary_folder():
    assert "/no/such/driver" in example("-Djava.io.tmpdir=/no/such/folder").stdout


def test_plain_library_loads_images_on_a_platform_that_the_jar_lacks():
    flags = ["-Dos.name=Other", f"-Dcuload.library={BUILD}/libcuload.so.1"]
    assert java(*flags, *ON_CLASS_PATH, "Trouble", "none", driver=FAKE).stdout.split()[-1] == "0"


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("-Dcuload.library=/no/such/library", "/no/such/library"),
        ("-Dos.name=Other", "no libcuload for Other-"),
        ("-Dos.name=Windows 11", "no libcuload for Windows-"),
    ],
)
def test_library_that_cannot_be_opened_is_explained(flag, cause):
    said = example(flag, check=False).stderr
    assert re.search(f"UnsatisfiedLinkError: .*{cause}.*-Dcuload.library", said), said


def test_first_call_links_only_its_own_function():
    log = example("-Xlog:class+load").stdout
    assert re.findall(r"cuload\.Calls\$(\w+)", log) == ["cuInit"]
    assert not re.findall(r"cuload\.[Nn]v\w+", log)


def test_maven_has_the_projects_version():
    assert f"<version>{project.VERSION}</version>" in (ROOT / "bindings/java/pom.xml").read_text()


def test_code_in_the_manual_is_from_tested_files():
    sources = [*HERE.glob("*.java"), *ROOT.glob("bindings/java/examples/*.java")]
    tested = re.sub(r"(?m)^ +", "", "".join(path.read_text() for path in sources))
    blocks = fenced("docs/java.md", "java")
    assert blocks
    for block in blocks:
        assert re.sub(r"(?m)^ +", "", block) in tested
