"""What the driver's sweep covers."""

import tomllib

from cuload_gen import places, project
from cuload_gen.versions import release_name
from support import RULES, api
from sweep import runs

RECORDINGS = runs.recorded_files("cuda")
BEYOND_ONE_GPU = [
    "cu{Ctx*PeerAccess,DeviceGetP2P*,Multicast*}",  # need a second GPU
    "cu{MemBatchDecompressAsync,DeviceGetLuid,DeviceGetNvSci*}",  # other hardware or systems
    "cu{*VDPAU*,Stream*CaptureToCig}",  # a display; a context inside a graphics queue
    "cuLibraryGetUnifiedFunction",  # a host table that only a compiler can write
    "cuProfilerInitialize",  # no longer supported
]


def test_every_function_with_a_pointer_is_swept_but_for_checkpoints():
    swept = {case.call[0] for case in runs.dry("cuda")}
    functions = api().functions_on("linux")
    unswept = {f.name for f in functions if f.symbol not in swept and any(p.rule for p in f.params)}
    assert unswept == {f.name for f in functions if f.name.startswith("cuCheckpoint")}


def test_every_function_that_one_gpu_can_run_has_succeeded_on_some_driver():
    functions, recordings = api().functions, runs.recordings("cuda")
    outcomes = [(call[0], cases[()]) for each in recordings for call, cases in each.items()]
    tried = {functions[symbol].name for symbol, _ in outcomes}
    succeeded = {functions[symbol].name for symbol, answer in outcomes if answer == "0"}
    assert tried - succeeded == {
        name for pattern in BEYOND_ONE_GPU for name in places.matching(pattern, tried)
    }


def test_the_rules_claim_no_newer_driver_than_was_recorded():
    swept = tomllib.loads(RULES.read_text())["swept"]
    assert RECORDINGS[-1].name == f"driver-{swept}.txt"


def test_no_null_is_passed_on_to_an_older_driver_than_was_recorded():
    oldest = release_name(int(RECORDINGS[0].stem.removeprefix("driver-"))).replace(".", ", ")
    source = (project.LIBRARIES / "cuda/driver.c").read_text()
    assert f"CUL_OLDEST_SWEPT = CUL_RELEASE({oldest})" in source
