"""Errors that say more than their code."""

import threading

import pytest

from python.binding import cu, python
from python.device.world import kernels

REJECTED = """.version 6.3
.target sm_50
.address_size 64
.visible .entry broken() { bogus.u32 1; ret; }
"""
LOG = [cu.CU_JIT_ERROR_LOG_BUFFER, cu.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES] if cu else []


def explanation(call, *arguments):
    with pytest.raises(cu.CudaError) as raised:
        call(*arguments)
    assert raised.value.explanation in str(raised.value)
    assert ("bogus" in raised.value.log) == ("bogus" in raised.value.explanation)
    return raised.value.explanation


@pytest.fixture
def file(tmp_path):
    (tmp_path / "rejected.ptx").write_text(REJECTED)
    return tmp_path / "rejected.ptx"


def test_a_module_that_is_rejected_carries_the_log(file):
    assert "bogus" in explanation(cu.cuModuleLoadData, REJECTED)
    assert "bogus" in explanation(cu.cuModuleLoad, file)
    assert "bogus" in explanation(cu.cuModuleLoadDataEx, REJECTED, [], [])
    assert "bogus" in explanation(cu.cuModuleLoadDataEx, REJECTED, [cu.CU_JIT_LOG_VERBOSE], [1])


def test_the_programs_own_log_is_filled_too():
    log = bytearray(1000)
    assert "bogus" in explanation(cu.cuModuleLoadDataEx, REJECTED, LOG, [log, len(log)])
    assert b"bogus" in log


@pytest.mark.parametrize("own_log", [False, True])
def test_what_the_linker_rejects_carries_the_log(file, own_log):
    ptx = cu.CU_JIT_INPUT_PTX
    for add, source in (
        (cu.cuLinkAddData, (REJECTED, len(REJECTED), "a")),
        (cu.cuLinkAddFile, (file,)),
    ):
        linker = (
            cu.cuLinkCreate(LOG, [bytearray(1000), 1000]) if own_log else cu.cuLinkCreate([], [])
        )
        assert "bogus" in explanation(add, linker, ptx, *source, [], [])
        cu.cuLinkDestroy(linker)


@pytest.mark.parametrize(
    ("shape", "said"),
    [
        ((0, 1, 1, 1, 1, 1, 0), "the grid is empty: (0, 1, 1)"),
        ((1, 1, 1, 1, 0, 1, 0), "the block is empty: (1, 0, 1)"),
        ((1, 1, 1, 2048, 1, 1, 0), "the block is 2048 along x, but the device allows 1024"),
        ((1, 70000, 1, 1, 1, 1, 0), "the grid is 70000 along y, but the device allows 65535"),
        ((1, 1, 1, 64, 32, 1, 0), "the block has 2048 threads, but this kernel"),
        ((1, 1, 1, 1, 1, 1, 50000), "50000 bytes of dynamic shared memory, but this kernel allows"),
        ((1, 1, 1, 1, 1, 1, 1 << 20), "1048576 bytes of dynamic shared memory and 0 of static"),
    ],
)
def test_a_launch_that_does_not_fit(words, shape, said):
    assert said in explanation(cu.cuLaunchKernel, kernels.affine, *shape, None, (words, 1, 1))


def test_a_thread_without_a_context():
    def work():
        cu.cuCtxSetCurrent(None)
        said.extend(explanation(cu.cuMemAlloc, 8) for _ in range(2))

    said = []
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert ["this thread has no current context" in each for each in said] == [True, True]


def test_before_cuinit_and_after_a_fork():
    script = """
import os, cuload as cu
def say(call, *arguments):
    try: call(*arguments)
    except cu.CudaError as error: print(error.explanation, flush=True)
say(cu.cuMemAlloc, 8)
cu.cuInit(0)
if os.fork() == 0:
    say(cu.cuMemAlloc, 8)
    say(cu.cuInit, 0)
    os._exit(0)
os.wait()
"""
    before, *after = python("-c", script, driver=cu.driver_path()).stdout.splitlines()
    assert before == "call cuInit(0) first"
    assert ["this process is a fork" in each for each in after] == [True, True]
