"""What spec/rules.toml puts in the model, and how a mistake in it is reported."""

import re

import pytest

from cuload_gen import project, rules, spec
from cuload_gen.errors import InputError
from cuload_gen.meaning import Check, Direction, Length, Lifetime, Null, Shape, Variant
from cuload_gen.model import Kind
from cuload_gen.places import is_pointer
from support import RULES, SPEC, run, toolkit

TEXT = RULES.read_text()
INVALID = "CUDA_ERROR_INVALID_VALUE"


@pytest.fixture(scope="module")
def facts():
    return spec.load(SPEC, project.library())


@pytest.fixture(scope="module")
def api(facts):
    return rules.apply(facts, RULES)


def rule(api, symbol, name):
    return next(param.rule for param in api.functions[symbol].params if param.name == name)


def checks(api, symbol):
    return {check.pointer: check for check in api.functions[symbol].checks}


def every_expression(check):
    return " ".join([check.pointer, check.when or "", check.count or "", *check.guards])


def test_every_pointer_and_nothing_else_has_a_rule(api):
    owners = [*api.functions.values(), *api.types.values()]
    slots = [s for o in owners for s in getattr(o, "params", getattr(o, "members", ()))]
    assert [s for s in slots if is_pointer(s.type) != (s.rule is not None)] == []


def test_shapes_fit_types(api):
    for function in api.functions.values():
        for param in (p for p in function.params if p.rule):
            where, type, shape = (function.symbol, param.name), param.type, param.rule.shape
            assert (shape is Shape.HANDLE) == (type.kind is Kind.HANDLE), where
            assert (shape is Shape.CALLBACK) == (type.kind is Kind.CALLBACK), where
            assert not (type.const and type.pointers == 1 and param.rule.writes), where
            if shape in (Shape.ONE, Shape.ARRAY):
                assert type.pointee.size > 0, where


def test_every_count_is_the_length_of_something(api):
    """A pattern that took a new array for one element would leave its count unclaimed."""
    quantities = {"numBlocks", "numChannels", "numMipmapLevels", "NumPackedComponents"}
    unclaimed = {
        (function.name, param.name)
        for function in api.functions.values()
        for param in function.params
        if param.type.kind is Kind.INTEGER
        and param.name.lower().startswith(("num", "nb"))
        and param.name not in quantities
        and not any(
            p.rule and p.rule.length and p.rule.length.sibling == param.name
            for p in function.params
        )
    }
    assert unclaimed == {("cuParamSetSize", "numbytes")}


def test_no_single_element_stands_beside_a_count_that_measures_nothing(api):
    """The same for a count of another name, and in structs. Bindings would make room for one."""
    doubtful = set()
    for owner in (*api.functions.values(), *api.records.values()):
        slots = getattr(owner, "params", None) or getattr(owner, "members", ())
        rules = [slot.rule for slot in slots if slot.rule]
        claimed = {each.length.sibling for each in rules if each.length}
        numbers = {slot.name for slot in slots if slot.type.kind is Kind.INTEGER} - claimed
        counts = [name for name in numbers if name.endswith(("count", "Count"))]
        if counts and any(each.shape is Shape.ONE for each in rules):
            doubtful.add(owner.name)
    # NVIDIA's documentation gives each of these one element.
    endpoints = {"cuLogicalEndpointIdReserve", "cuLogicalEndpointQuery"}
    assert doubtful == {"cuUserObjectCreate", "cuDevSmResourceSplitByCount", *endpoints}


def test_one_rule_serves_every_version_and_stream_variant(api):
    symbols = [f.symbol for f in api.functions.values() if f.name == "cuMemcpyHtoDAsync"]
    found = {rule(api, symbol, "srcHost") for symbol in symbols}
    assert len(symbols) == 3
    assert [(r.shape, r.length, r.kept) for r in found] == [
        (Shape.BYTES, Length(sibling="ByteCount"), True)
    ]
    assert not rule(api, "cuMemcpyHtoD_v2", "srcHost").kept


def test_a_rule_may_pick_the_legacy_stream_alone(api):
    assert "hStream" in checks(api, "cuStreamBeginCapture_v2")
    assert "hStream" not in checks(api, "cuStreamBeginCapture_v2_ptsz")


def test_count_then_fill(api):
    nodes, count = (rule(api, "cuGraphGetNodes", name) for name in ("nodes", "numNodes"))
    assert (nodes.length, nodes.optional) == (Length(sibling="numNodes", indirect=True), True)
    assert (nodes.direction, count.direction) == (Direction.OUT, Direction.INOUT)


def test_lengths_may_be_constant_or_below_a_count(api):
    assert rule(api, "cuDeviceGetLuid", "luid").length == Length(constant=8)
    strides = rule(api, "cuTensorMapEncodeTiled", "globalStrides")
    assert strides.length == Length(sibling="tensorRank", less=1)


def test_a_length_knows_where_its_count_is_and_the_type_of_the_number(api):
    count = rule(api, "cuGraphGetNodes", "nodes").length.count
    assert (count.name, count.position, count.type.declare()) == ("numNodes", 2, "size_t")
    members = api.records["CUlaunchConfig"].members
    count = members[-2].rule.length.count
    assert (members[count.position].name, count.type.size) == ("numAttrs", 4)


def test_fillers_are_marked(api):
    fillers = [member.name for member in api.records["CUDA_MEMCPY3D_v2"].members if member.filler]
    assert fillers == ["reserved0", "reserved1"]


def test_enumerators_select_the_type_of_a_value(api):
    assert (
        Variant("CU_POINTER_ATTRIBUTE_CONTEXT", "CUcontext")
        in rule(api, "cuPointerGetAttribute", "data").variants
    )
    log = Variant("CU_JIT_ERROR_LOG_BUFFER", "char", array=True, direction=Direction.OUT)
    assert log in rule(api, "cuModuleLoadDataEx", "optionValues").variants


def test_callbacks_have_lifetimes(api):
    assert rule(api, "cuLaunchHostFunc", "fn").lifetime is Lifetime.ONCE
    assert rule(api, "cuLogsRegisterCallback", "callbackFunc").lifetime is Lifetime.REGISTERED
    assert rule(api, "cuLaunchHostFunc", "userData").optional


def test_calls_that_wait_or_call_back_may_block(api):
    for function in (f for f in api.functions.values() if f.traits.never_blocks):
        assert "Synchronize" not in function.name
        assert all(param.type.kind is not Kind.CALLBACK for param in function.params)
    assert api.functions["cuCtxGetCurrent"].traits.never_blocks
    assert api.functions["cuStreamQuery_ptsz"].traits.query


def test_an_array_is_required_only_while_it_has_elements(api):
    assert checks(api, "cuGraphAddEmptyNode")["dependencies"] == Check(
        "dependencies", "numDependencies != 0", INVALID, (("numDependencies", "1"),)
    )


def test_a_member_is_read_only_through_a_pointer_known_good(api):
    for function in api.functions.values():
        for check in function.checks:
            for via in re.findall(r"([\w.>-]+)(?:->|\[i\])", f"{check.pointer} {check.when}"):
                assert via in check.guards or via.startswith("eglframe."), check
    assert "ctxCreateParams->execAffinityParams" in checks(api, "cuCtxCreate_v4")


def test_a_member_of_a_union_is_checked_only_while_in_use(api):
    check = checks(api, "cuGraphAddNode_v2")["nodeParams->graph.graph"]
    assert check.when == "nodeParams->type == CU_GRAPH_NODE_TYPE_GRAPH"


def test_elements_are_checked_up_to_their_count(api):
    check = checks(api, "cuMemcpy3DBatchAsync_v2")["opList[i].src.op.array.array"]
    assert (check.guards, check.count) == (("opList",), "numOps")
    assert check.when == "opList[i].src.type == CU_MEMCPY_OPERAND_TYPE_ARRAY"


def test_an_array_inside_a_struct_is_not_read_past_its_size(api):
    check = checks(api, "cuEGLStreamProducerPresentFrame")["eglframe.frame.pArray[i]"]
    assert f"{check.count} <= 3" in check.guards


def test_fatal_checks_come_first(api):
    assert list(checks(api, "cuMemPoolSetAttribute")) == ["value", "pool"]


def test_checks_read_only_members_that_every_toolkit_has(api):
    """A struct that grew under one name is shorter in a program built with an older cuda.h."""
    for version in api.toolkits:
        # Such a program cannot select an arm by an enumerator that it does not have.
        unknown = [each.name for each in api.enumerators.values() if each.toolkit > version]
        reads = {
            f"char a{{}}[sizeof((({param.type.declare()})0)->{path})];"
            for function in api.functions.values()
            if function.toolkit <= version
            for check in function.checks
            if not any(each in check.when for each in unknown if check.when)
            for param in function.params
            for path in re.findall(rf"\b{param.name}->([\w.]+)", every_expression(check))
        }
        assert reads
        source = "\n".join(line.format(n) for n, line in enumerate(reads))
        header = toolkit(version) / "cuda.h"
        options = "-fsyntax-only", "-D__CUDA_API_VERSION_INTERNAL", "-include", header
        run("cc", *options, "-xc", "-", input=source)


def test_members_of_an_output_are_not_checked(api):
    assert list(checks(api, "cuGraphHostNodeGetParams")) == ["hNode", "nodeParams"]


def test_no_check_reads_an_output(api):
    """Callers leave outputs uninitialised, so the check would come and go."""
    for function in api.functions.values():
        conditions = " ".join(check.when or "" for check in function.checks)
        for param in (p for p in function.params if p.rule and not p.rule.reads):
            assert not re.search(rf"\*{param.name}\b|\b{param.name}->", conditions), function.symbol


def test_entry_points_newer_than_the_sweep_go_unchecked(facts, tmp_path):
    path = tmp_path / "rules.toml"
    path.write_text(TEXT.replace("\nswept = ", "\nswept = 12000 # "))
    api = rules.apply(facts, path)
    assert not api.functions["cuFuncGetName"].checks
    assert rule(api, "cuFuncGetName", "name").null is Null.UNCHECKED
    assert api.functions["cuMemAlloc_v2"].checks


def test_a_file_saved_on_windows_reads_the_same(facts, api, tmp_path):
    path = tmp_path / "rules.toml"
    path.write_bytes(b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode())
    assert rules.apply(facts, path) == api


@pytest.mark.parametrize(
    ("before", "entry", "cause"),
    [
        ("[null]", '"cuNothing.p" = { shape = "one" }', "matches nothing"),
        ("[null]", '"cuMemAlloc.bytesize" = { shape = "one" }', "matches nothing"),
        ("[null]", '"cuMemAlloc.dptr" = { shape = "blob" }', "unknown shape 'blob'"),
        ("[null]", '"cuMemAlloc.dptr" = { shape = "one", size = 1 }', "unknown field 'size'"),
        ("[null]", '"cuMemAlloc.dptr" = { shape = "one", kept = "yes" }', "expected bool"),
        ("[null]", '"cuMemAlloc.dptr" = { shape = "array", length = "n" }', "has no 'n'"),
        ("[null]", '"cuMemAlloc.dptr" = { shape = "array", length = 0 }', "a length is"),
        ("[null]", '"cuMemAlloc.dptr" = { shape = "array", length = "dptr" }', "cannot give"),
        ("[null]", '"cuMemAlloc.dptr" = { shape = "attribute" }', "needs a selector"),
        ("[null]", '"cuMemAlloc.dptr" = "one"', "expected dict"),
        ("[null]", '"cuMemAlloc.dptr" = {', "Invalid"),
        ("[codes]", '"cuMemAlloc.dptr" = "maybe"', "unknown null 'maybe'"),
        ("[codes]", '"cuMemAlloc.dptr" = ["required", "n > 1"]', "a condition is"),
        ("[codes]", '"cuMemAlloc.dptr" = ["required", "n"]', "has no 'n'"),
        ("[codes]", '"cuMemAlloc.dptr" = ["required", "*bytesize"]', "not a pointer"),
        ("[fatal]", '"cuMemAlloc.dptr" = "CUDA_ERROR_TYPO"', "no enumerator 'CUDA_ERROR_TYPO'"),
        ("[fatal]", '"cuMemAlloc.dptr" = "CU_MEMORYTYPE_HOST"', "not an error code"),
        ("[versions]", '"cuMemAlloc.dptr" = "yes"', "expected bool"),
        ("[arms]", 'cuMemAlloc = "dptr"', "not a number"),
        ("[arms]", 'cuNothing = "version"', "matches nothing"),
        ("[traits]", '"CUgraphNodeParams.reserved1" = ["type"]', "condition of an arm"),
        ("[codes]", '"cuMemAlloc.dptr" = ["required", "dptr[]"]', "no argument counts"),
        ("[variants.CUjit_option]", 'fast = ["cuInit"]', "unknown trait"),
        ("[variants.CUlibraryOption]", '"bool" = ["*"]', "no such type"),
        ("[variants.CUlibraryOption]", '"short" = ["CU_JIT_TYPO"]', "CU_JIT_TYPO matches nothing"),
        ("[meaning]", "sweep = 1", "unknown"),
    ],
)
def test_a_bad_entry_is_reported_with_file_line_and_cause(facts, tmp_path, before, entry, cause):
    head, tail = TEXT.split(f"\n{before}\n")
    path = tmp_path / "rules.toml"
    path.write_text(f"{head}\n{entry}\n{before}\n{tail}")
    with pytest.raises(InputError) as error:
        rules.apply(facts, path)
    assert str(error.value).startswith(f"{path}:{len(head.split(chr(10))) + 1}: ")
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("removed", "cause"),
    [
        ('"cuParamSetv.ptr"', "no entry of [meaning] covers cuParamSetv.ptr"),
        ("swept =", '"swept": missing'),
        ('"CUmemorytype" =', "no entry covers CU_POINTER_ATTRIBUTE_MEMORY_TYPE"),
    ],
)
def test_what_no_rule_covers_stops_the_generator(facts, tmp_path, removed, cause):
    path = tmp_path / "rules.toml"
    path.write_text(TEXT.replace(f"\n{removed}", "\n#"))
    with pytest.raises(InputError) as error:
        rules.apply(facts, path)
    assert cause in str(error.value)
