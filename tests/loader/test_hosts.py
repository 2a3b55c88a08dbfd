"""The loader inside awkward processes, and over drivers that are not the newest."""

import re

import pytest

from support import BUILD, ROOT, api, fenced, real_driver, run
from targets import AARCH64, ASAN, GLIBC, MUSL, TSAN, library_path, on, on_linux

CLOSING = {"TSAN_OPTIONS": f'suppressions="{ROOT}/tests/loader/tsan.supp"'}


def using(target, kind, **more):
    return {"CULOAD_DRIVER": target.file(f"{kind}.so"), **more}


@on_linux
@pytest.mark.parametrize("status", [803, 804])
def test_mismatch_of_library_and_kernel_module_passes_through(target, status):
    env = using(target, "good", FAKE_INIT=status)
    assert target.ask("init", "version", "error", env=env) == [status, 13000, ""]


@on_linux
def test_older_driver_fails_only_the_call_that_it_lacks(target):
    *answers, error = target.ask("init", "create", "query", "error", env=using(target, "old"))
    assert answers == [0, 36, 0]
    assert all(part in error for part in ["cuCtxCreate_v4", "12.5", "12.2"])


@on_linux
def test_has_goes_by_the_symbol_and_not_by_the_version(target):
    assert target.ask("version", "has_elapsed_time", env=using(target, "stand_in")) == [12080, 0]
    assert target.ask("has_elapsed_time", env=using(target, "good")) == [1]


@on_linux
def test_each_source_file_keeps_its_stream_mode(target):
    assert target.ask("query", "query_per_thread", "query", env=using(target, "good")) == [
        0,
        600,
        0,
    ]


@on_linux
def test_workers_forked_after_probing_can_initialise(target):
    commands = ["version", "has cuInit", "init_in_child", "init", "init_in_child"]
    assert target.ask(*commands, env=using(target, "good")) == [13000, 1, 0, 0, 3]


@on_linux
def test_first_calls_race_with_a_slow_driver_constructor(target, tmp_path):
    target.place("good", tmp_path / "libcuda.so.1")
    assert target.ask("race_expecting 0", env=library_path(tmp_path)) == [64]


@on_linux
def test_first_calls_race_past_a_stub(target, tmp_path):
    paths = [target.place(kind, tmp_path / kind / "libcuda.so.1") for kind in ["stub", "good"]]
    env = library_path(*(path.parent for path in paths), **CLOSING)
    assert target.ask("race_expecting 0", "path", env=env) == [64, str(paths[1])]


@on_linux
def test_first_calls_race_to_the_same_explained_failure(target):
    assert target.ask("race_expecting 100") == [64]


@on_linux
def test_of_two_drivers_loaded_at_once_exactly_one_wins(target, tmp_path):
    target.place("good", tmp_path / "driver0")
    target.place("old", tmp_path / "driver1")
    assert target.ask(f"race_two_drivers {tmp_path / 'driver'}", env=CLOSING) == [32]


@on_linux
def test_of_two_mocks_given_at_once_exactly_one_wins(target):
    assert target.ask("race_two_mocks", "init", env=using(target, "good")) == [32, 36]


@on_linux
def test_retries_that_race_never_mix_their_messages(target):
    assert target.ask("race_retries") == [64]


@on_linux
def test_first_call_beside_a_plugins_constructor_does_not_deadlock(target):
    command = f"init_during_plugin_constructor {target.file('plugin.so')}"
    assert target.ask(command, env=using(target, "good")) == [0]


@on_linux
def test_drivers_own_constructor_may_call_the_api(target):
    assert target.ask("init_from_driver_constructor", env=using(target, "good")) == [0]


@on_linux
@pytest.mark.parametrize("before", [[], ["init"]], ids=["first_call", "later_call"])
def test_exit_handler_and_destructor_reach_the_driver(target, before):
    answers = target.ask("call_at_exit", *before, env=using(target, "good"))
    assert answers == [1, 0, 0] + [0] * len(before)


@on_linux
def test_vendored_loaders_are_independent_on_one_driver(target, tmp_path):
    a, b, c = (target.place("plugin", tmp_path / f"{name}.so") for name in "abc")
    answers, printed = target.converse(
        f"plugin_mock {a}",
        *(f"plugin_init {plugin}" for plugin in (a, b, c)),
        "init",
        env=using(target, "good", FAKE_ANNOUNCE=1),
    )
    assert answers == [0, 36, 0, 0, 0]
    assert printed.count("loaded") == 1


@on(GLIBC, ASAN)
def test_unloaded_plugin_leaks_nothing_and_leaves_the_driver_loaded(target):
    plugin, driver = target.file("plugin.so"), target.file("good.so")
    cycles = [f"plugin_init_and_unload {plugin}"] * 20
    mapped = [f"is_mapped {plugin}", f"is_mapped {driver}"]
    assert target.ask(*cycles, *mapped, env=using(target, "good")) == [0] * 20 + [0, 1]
    assert target.ask(*cycles, env=using(target, "needy")) == [303] * 20


@on_linux
@pytest.mark.parametrize("kind", ["good", "needy"])
def test_host_finds_errno_dlerror_and_the_global_scope_untouched(target, kind):
    commands = ["errno_kept", "dlerror_pending", "is_global cuDeviceGetUuid"]
    assert target.ask(*commands, env=using(target, kind)) == [1, 0, 0]


def test_no_system_call_follows_resolve_all():
    env = using(GLIBC, "old")
    assert GLIBC.ask("call_in_sandbox", env=env) == [0, 36, 1, 0, 0, 12020, 1, 1]
    assert GLIBC.run("probe", input="call_in_sandbox unresolved\n", env=env, check=False).returncode


def test_no_system_call_follows_resolve_all_on_nvidias_driver_or_without_one():
    answers = GLIBC.ask("call_in_sandbox", env={"CULOAD_DRIVER": real_driver("575")})
    assert answers == [3, 3, 1, 0, 1, 12090, 1, 1]
    assert GLIBC.ask("call_in_sandbox", env=using(GLIBC, "stub")) == [34, 34, 34, 0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("target", "with_driver"), [(GLIBC, 0), (MUSL, 303)], ids=["glibc", "musl"]
)
def test_static_program_tells_an_absent_driver_from_one_it_cannot_load(
    target, with_driver, tmp_path
):
    options = {"program": "probe-static", "env": library_path(tmp_path)}
    assert target.ask("init", **options) == [100]
    target.place("good", tmp_path / "libcuda.so.1")
    assert target.ask("init", **options) == [with_driver]


@pytest.mark.parametrize(
    ("target", "seeds"),
    [pytest.param(GLIBC, range(n, n + 250), id=f"glibc-{n}") for n in range(0, 1000, 250)]
    + [pytest.param(target, range(4), id=target.name) for target in (ASAN, TSAN, MUSL, AARCH64)],
)
def test_64_threads_race_over_every_entry_point_in_fresh_processes(target, seeds, tmp_path):
    driver = target.place("recorder", tmp_path / "libcuda.so.1")
    for seed in seeds:
        done = target.run("stress", driver, seed, env=library_path(tmp_path))
        assert 700 < int(done.stdout) <= len(api().functions)


@pytest.mark.parametrize("suite", ["load", "dispatch"])
def test_criterion_suite_passes_under_the_sanitizers(suite):
    assert "Failing: 0 | Crashing: 0" in ASAN.run(suite).stderr


def test_mock_example_injects_a_fault():
    assert run(BUILD / "examples/mock").stdout == "Asked for 4096 bytes and got 512\n"


def test_manual_quotes_the_mock_example():
    (excerpt,) = fenced("docs/driver.md", "c")
    assert excerpt in (ROOT / "examples/mock.c").read_text()


def test_loader_has_no_constructor_or_exit_handler_and_takes_no_lock():
    loader = BUILD / "cuload.o"
    assert not re.search(
        r"\.(preinit|init|fini)_array|\.[cd]tors", run("readelf", "-SW", loader).stdout
    )
    imports = run("nm", "--undefined-only", loader).stdout
    assert "dlsym" in imports
    assert not re.search(r"exit|abort|pthread_", imports)
