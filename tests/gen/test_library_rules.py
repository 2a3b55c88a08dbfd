"""What the rules of NVRTC, nvJitLink and NVML put in the model, for bindings to be made from."""

import pytest

from cuload_gen import project, rules, spec
from cuload_gen.errors import InputError
from cuload_gen.meaning import Direction, Length, Shape, Stamp
from cuload_gen.model import Kind

LIBRARIES = project.READY[1:]


@pytest.fixture(scope="module")
def apis():
    return {name: project.load(name) for name in LIBRARIES}


@pytest.fixture(scope="module")
def rule(apis):
    functions = {symbol: f for api in apis.values() for symbol, f in api.functions.items()}
    return lambda symbol, name: next(p.rule for p in functions[symbol].params if p.name == name)


@pytest.fixture(scope="module")
def owners(apis):
    """The name and the slots of each function and struct."""
    functions = [(f.symbol, f.params) for api in apis.values() for f in api.functions.values()]
    return functions + [(r.name, r.members) for api in apis.values() for r in api.records.values()]


@pytest.fixture(scope="module")
def pointers(owners):
    return [(name, slot) for name, slots in owners for slot in slots if slot.rule]


def test_shapes_fit_types(pointers):
    for owner, slot in pointers:
        where, type, shape = (owner, slot.name), slot.type, slot.rule.shape
        assert shape is not Shape.ADDRESS, where
        assert (shape is Shape.HANDLE) == (type.kind is Kind.HANDLE), where
        assert not (type.const and type.pointers == 1 and slot.rule.writes), where
        assert not (shape is Shape.ONE and type.name in ("char", "void")), where


def test_every_output_buffer_has_a_size_that_can_be_found(pointers):
    for owner, slot in pointers:
        it = slot.rule
        if it.writes and it.shape in (Shape.ARRAY, Shape.BYTES, Shape.TEXT):
            assert it.length or it.sized_by, (owner, slot.name)
            assert it.shape is not Shape.TEXT or it.room or it.sized_by or it.length.constant
            assert not it.too_small or it.room or it.optional, (owner, slot.name)


def test_no_single_element_stands_beside_a_count_that_measures_nothing(owners):
    doubtful = set()
    for owner, slots in owners:
        claimed = {s.rule.length.sibling for s in slots if s.rule and s.rule.length}
        numbers = {s.name for s in slots if s.type.base.kind is Kind.INTEGER} - claimed
        counts = {name for name in numbers if name.lower().endswith(("count", "size", "length"))}
        if counts and any(
            s.rule and s.rule.shape is Shape.ONE for s in slots if s.name not in counts
        ):
            doubtful.add(owner)
    # Their count is a statistic.
    assert doubtful == {"nvmlDeviceGetEncoderStats", "nvmlVgpuInstanceGetEncoderStats"}


def test_each_struct_with_a_version_is_stamped_with_its_own_size(apis):
    nvml, stamped = apis["nvml"], 0
    for function in nvml.functions.values():
        for param in (p for p in function.params if p.rule and p.rule.shape is Shape.ONE):
            record = nvml.records.get(param.type.base.name)
            versioned = record and any(member.name == "version" for member in record.members)
            assert bool(param.rule.stamp) == bool(versioned), function.symbol
            if versioned and not function.name.startswith("nvmlGpm"):
                assert nvml.constants[param.rule.stamp.constant].value % 2**24 == record.size
                stamped += 1
    assert stamped > 50


def test_a_stamp_follows_the_version_of_the_function(rule):
    assert rule("nvmlDeviceGetMemoryInfo", "memory").stamp is None
    assert rule("nvmlDeviceGetMemoryInfo_v2", "memory").stamp == Stamp("version", "nvmlMemory_v2")


def test_another_function_gives_the_size_of_an_output(rule):
    ptx, cubin = rule("nvrtcGetPTX", "ptx"), rule("nvJitLinkGetLinkedCubin", "cubin")
    assert (ptx.shape, ptx.direction, ptx.sized_by) == (Shape.TEXT, "out", "nvrtcGetPTXSize")
    assert (cubin.shape, cubin.sized_by) == (Shape.BYTES, "nvJitLinkGetLinkedCubinSize")


def test_count_then_fill_reads_and_writes_its_count(rule):
    symbol = "nvmlDeviceGetComputeRunningProcesses_v3"
    infos = rule(symbol, "infos")
    assert (infos.too_small, infos.optional) == ("NVML_ERROR_INSUFFICIENT_SIZE", True)
    assert rule(symbol, "infoCount").direction is Direction.INOUT
    assert rule("nvmlDeviceGetGpuInstances", "count").direction is Direction.OUT


def test_sizes_come_from_the_headers_constants(rule):
    assert rule("nvmlDeviceGetName", "name").room == 96
    assert rule("nvmlDeviceGetGspFirmwareVersion", "version").length == Length(constant=64)
    states = rule("nvmlDeviceGetSupportedPerformanceStates", "pstates")
    assert (states.room, states.length) == (16, Length(sibling="size", in_bytes=True))


def test_a_callback_with_no_typedef_has_rules_for_its_parameters(apis):
    callback = apis["nvrtc"].functions["nvrtcSetFlowCallback"].params[1]
    assert [p.rule.shape for p in callback.type.of.params] == [Shape.USER_DATA, Shape.ADDRESS]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('"*.ptx" = { shape = "text", sized_by = "*Length" }', "no function nvrtcGetPTXLength"),
        ('"*.ptx" = { shape = "text", sized_by = "nvrtcVersion" }', "does not take the arguments"),
        ('"*.ptx" = { shape = "text", room = "NVRTC_TYPO" }', "nor a constant"),
        ('"*.ptx" = { shape = "text", length = 1, fills = true }', "too_small at the top"),
        ('"*.ptx" = { shape = "text", destroys = true }', "not a handle"),
        ('"*.ptx" = { shape = "text", log = "nvrtcGetProgramLog" }', "does not take a char"),
        ('"*.info" = { shape = "one", inputs = ["typo"] }', "has no 'typo'"),
        ('[stamps]\n"*.available" = "*_v1"', "has no nvrtcBundledHeadersInfo_v1"),
    ],
)
def test_a_bad_entry_is_reported_with_its_line(tmp_path, entry, cause):
    head, tail = (project.SPECS / "nvrtc-rules.toml").read_text().split("\n[null]\n")
    head, path = f"{head}\n{entry}", tmp_path / "rules.toml"
    path.write_text(f"{head}\n[null]\n{tail}")
    facts = spec.load(project.SPECS / "nvrtc.json", project.library("nvrtc"))
    with pytest.raises(InputError) as error:
        rules.apply(facts, path)
    assert str(error.value).startswith(f"{path}:{len(head.splitlines())}: ")
    assert cause in str(error.value)
