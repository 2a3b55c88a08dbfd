"""`with`, and sizes that are left out, while the device is at work."""

import pytest

from python.binding import cu
from python.device.world import PTX, SIZE, Gate, capture, filled, launch, read


def test_a_whole_job_ends_with_its_blocks():
    result = bytearray(SIZE)
    with cu.cuStreamCreate(0) as stream, cu.cuMemAlloc(SIZE) as words:
        cu.cuMemcpyHtoD(words, filled(2))
        cu.cuMemcpyDtoHAsync(result, words, hStream=stream)
        cu.cuStreamSynchronize(stream)
    assert result == filled(2)
    with pytest.raises(ValueError, match="freed"):
        cu.cuMemcpyDtoH(result, words)


def test_code_graphs_and_events_end_with_their_blocks(stream, words):
    with cu.cuModuleLoadData(PTX) as module, cu.cuEventCreate(0) as event:
        affine = cu.cuModuleGetFunction(module, "affine")
        with (
            capture(stream, lambda: launch(affine, stream, words, 1, 5)) as graph,
            cu.cuGraphInstantiate(graph, 0) as executable,
        ):
            cu.cuGraphLaunch(executable, stream)
            assert read(words) == 5
    for ended in (module, event, graph, executable):
        with pytest.raises(ValueError, match="destroyed"), ended:
            pass


def test_a_buffer_whose_size_is_left_out_is_kept_until_the_copy_is_done(stream, words):
    with cu.cuMemAllocHost(SIZE) as pinned:
        memoryview(pinned)[:] = filled(3)
        gate = Gate(stream)
        cu.cuMemcpyHtoDAsync(words, pinned, hStream=stream)
        gate.open()
    assert read(words) == 3
