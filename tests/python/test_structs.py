import copy
import ctypes
import gc
import pickle
import sys
import weakref

import pytest

from python.binding import cu, kernel
from support import api

pytestmark = pytest.mark.usefixtures("fake")


def address(struct):
    return ctypes.addressof(ctypes.c_char.from_buffer(struct))


def test_every_struct_has_the_c_layout():
    for record in (r for r in api().records.values() if "anonymous" not in r.name[-12:]):
        make = getattr(cu, record.name)
        assert bytes(make()) == bytes(record.size)
        for member in api().fields(record):
            if member.type.kind in ("integer", "enum", "device_pointer"):
                assert bytes(make(**{member.name: 1})).index(1) == member.offset


def test_tensor_maps_are_aligned_to_128():
    assert {address(each) % 128 for each in [cu.CUtensorMap() for _ in range(500)]} == {0}


def test_structs_take_keywords_and_print_as_they_were_made():
    text = "CUmemLocation_v1(type=CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE)"
    assert repr(eval(text, vars(cu) | {"CUmemLocation_v1": cu.CUmemLocation})) == text
    with pytest.raises(TypeError, match="has no member 'tpye'"):
        cu.CUmemLocation(tpye=1)
    with pytest.raises(AttributeError):
        cu.CUmemLocation().tpye = 1
    with pytest.raises(OverflowError, match=r"CUmemLocation_v1\.id: must be"):
        cu.CUmemLocation(id=1 << 31)


def test_a_member_that_is_a_struct_shares_and_keeps_its_parent():
    properties = cu.CUmemAllocationProp(location={"id": 1})
    location = properties.location
    location.id += 1
    assert properties.location.id == 2
    del properties
    assert location.id == 2


def test_array_members_are_assigned_whole():
    texture = cu.CUDA_TEXTURE_DESC(borderColor=[1, 0.5])
    for wrong, error in (([0] * 5, ValueError), ([0, "1"], TypeError)):
        with pytest.raises(error):
            texture.borderColor = wrong
    assert texture.borderColor == (1, 0.5, 0, 0)
    assert cu.CUuuid(bytes=b"\xff" * 16).bytes == b"\xff" * 16


def test_a_struct_without_pointers_can_go_to_another_process(fake):
    handle = cu.CUipcMemHandle(bytes(range(64)))
    assert pickle.loads(pickle.dumps(handle)) == handle
    cu.cuIpcOpenMemHandle_v1(handle, 0)
    assert fake.arguments(2)[1] == int.from_bytes(bytes(range(8)), "little")
    with pytest.raises(ValueError, match="has 64 bytes, not 63"):
        cu.CUipcMemHandle(bytes(63))
    with pytest.raises(TypeError, match="has pointers"):
        pickle.dumps(cu.CUlaunchConfig())


def test_a_struct_that_the_first_release_pickled_is_read():
    stored = b"\x80\x04\x95.\0\0\0\0\0\0\0\x8c\x06cuload\x94\x8c\x10CUmemLocation_v1\x94\x93\x94"
    stored += b"C\x08\x01\0\0\0\x02\0\0\0\x94\x85\x94R\x94."
    assert pickle.loads(stored) == cu.CUmemLocation(type=1, id=2)


def test_structs_keep_what_they_point_to_and_cycles_are_collected():
    class Data:
        pass

    data = Data()
    data.node = cu.CUgraphNodeParams(host={"userData": data})
    alive, twin = weakref.ref(data), copy.copy(data.node)
    del data
    gc.collect()
    assert twin.host.userData is alive() is not None
    del twin
    gc.collect()
    assert alive() is None


def test_an_array_in_a_struct_sets_its_count_which_cannot_lie(fake):
    attribute = cu.CUlaunchAttribute(id=cu.CU_LAUNCH_ATTRIBUTE_PRIORITY)
    config = cu.CUlaunchConfig(attrs=[attribute] * 40)
    config.attrs[0].value.priority = 3
    cu.cuLaunchKernelEx(config, kernel())
    assert (config.numAttrs, fake.seen()) == (40, bytes(attribute) * 40)
    config.numAttrs = 41
    with pytest.raises(ValueError, match="config: attrs: has 40 elements, but needs 41"):
        cu.cuLaunchKernelEx(config, kernel())


def test_bytes_written_over_a_pointer_are_never_followed():
    node = cu.CUgraphNodeParams(type=cu.CU_GRAPH_NODE_TYPE_KERNEL, asBytes=b"\x7f" * 232)
    node.kernel.func = kernel()
    cu.cuGraphAddNode(cu.CUgraph(1), [], None, node)
    assert node.kernel.kernelParams is None


def test_what_the_driver_adds_to_a_struct_comes_back():
    conditional = {"size": 2, "ctx": cu.CUcontext(1)}
    node = cu.CUgraphNodeParams(type=cu.CU_GRAPH_NODE_TYPE_CONDITIONAL, conditional=conditional)
    cu.cuGraphAddNode(cu.CUgraph(1), [], None, node)
    assert node.conditional.phGraph_out == (cu.CUgraph(0xB0), cu.CUgraph(0xB1))


@pytest.mark.parametrize(
    ("kind", "arm", "member", "create", "destroy"),
    [
        ("GRAPH", "graph", "graph", "cuGraphCreate", "cuGraphDestroy"),
        ("WAIT_EVENT", "eventWait", "event", "cuEventCreate", "cuEventDestroy"),
        ("MEM_FREE", "free", "dptr", "cuMemAlloc", "cuMemFree"),
    ],
)
def test_a_handle_counts_where_an_idle_arm_has_a_pointer(kind, arm, member, create, destroy):
    handle = getattr(cu, create)(2)
    node = cu.CUgraphNodeParams(type=getattr(cu, f"CU_GRAPH_NODE_TYPE_{kind}"))
    setattr(node, arm, {member: handle})
    getattr(cu, destroy)(handle)
    with pytest.raises(ValueError, match="has been"):
        cu.cuGraphAddNode(cu.CUgraph(64), [], None, node)


def test_a_struct_that_is_collected_while_another_is_made_leaks_nothing():
    def churn():
        for _ in range(2000):
            cycle = [cu.CUuuid()]
            cycle.append(cycle)
        gc.collect()
        return sys.getallocatedblocks()

    thresholds = gc.get_threshold()
    gc.set_threshold(10)
    try:
        before = churn()
        assert churn() - before < 50
    finally:
        gc.set_threshold(*thresholds)
