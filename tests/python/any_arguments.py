"""Calls every function with seeded arguments, most of them right and some wrong in type or size.

It has a process to itself, with Python's debugging allocator. To search further, give a seed and a
number of calls for each function: PYTHONPATH=gen:tests python -X dev -m python.any_arguments 2 500
"""

import array
import ctypes
import gc
import importlib
import random
import sys

from cuload_gen.effects import Role
from cuload_gen.emit.python import names, plan
from cuload_gen.model import Kind
from python.binding import DeviceArray, Fake, cu, kernel
from support import api

_peers = importlib.import_module("cuload._peers")

SEED, CALLS = map(int, sys.argv[1:] or (1, 60))
FAILURE = 12345  # a status that no driver has
REFUSALS = (TypeError, ValueError, OverflowError, BufferError, cu.CudaError)
KEEPING = {role for role in Role if role.startswith(("create", "load", "allocate", "register"))}
KEEPING |= {Role.ADD_NODE, Role.SET_NODE, Role.SET_EXEC_NODE, Role.INSTANTIATE}
fake, function = Fake(), cu.CUfunction(int(kernel("u64", "f32")))


class Raises:
    def __index__(self):
        raise ValueError

    __cuda_stream__ = __len__ = __index__
    __cuda_array_interface__ = property(__index__)


WRONG = [
    *(None, True, -1, 0, 1, 257, 4097, 2**31, 2**32, 2**63, 2**64, -(2**70), 1.5, 1e300, "a\0b"),
    *(b"abc", bytearray(3), bytearray(), memoryview(b"abcd")[::2], array.array("d", [1, 2])),
    *([], [None], [[1]], (1, 2, 3), [2**64], {"a": 1}, {1}, object(), Raises(), ctypes.c_int(1)),
    *(DeviceArray(64), DeviceArray(-1), DeviceArray(64, (2, "x"), (1, 2)), range(300)),
    *(cu.CUevent(9), cu.CUdeviceptr(9), cu.CUlimit(9), cu.CUuuid(), cu.CUlaunchConfig(), function),
]
MEMBERS = {
    name: plan.member_fields(api(), api().records[name])
    for name in names.classes(api())
    if name in api().records
}


def callback(*arguments):
    return 0


def value(base):
    if base.kind is Kind.RECORD:
        made = getattr(cu, base.name)()
        for field in MEMBERS[base.name]:
            try:
                if random.random() < 0.8:
                    setattr(made, field.name, argument(field, 0.03))
            except REFUSALS:
                pass
        return made
    if base.kind is Kind.ENUM:
        return random.choice(list(getattr(cu, base.name).__members__.values()))
    if base.kind is Kind.HANDLE:
        return getattr(cu, base.name)(int(function))
    return random.choice((0, 1, 1, 2, 2, 3))


def argument(field, mistakes):
    if random.random() < mistakes:
        return random.choice(WRONG)
    count = field.extent or max(size - field.less, 0)
    match field.shape:
        case "ARRAY" | "VALUE" if field.shape == "ARRAY" or field.extent:
            return [value(field.base) for _ in range(count)]
        case "BYTES" | "PITCHED" | "IMAGE" | "KERNEL_EXTRA":
            absent = field.optional and random.random() < 0.7
            return None if absent else bytearray(random.choice((1, 2, 12, 200)))
        case "STRING":
            return "only"
        case "CALLBACK":
            return callback
        case "KERNEL_PARAMS":
            return random.choice(WRONG) if random.random() < mistakes else None, ctypes.c_float(1)
        case "OPTIONS":
            return [random.choice((1, 1, bytearray(2), ["a"])) for _ in range(count)]
        case "ATTRIBUTE":
            return random.choice((1, "text"))
    return value(field.base)


def try_out(entry, fields, results):
    """Says how many calls went through."""
    global size
    accepted = 0
    for _ in range(CALLS):
        size, mistakes = random.randrange(4), random.choice((0, 0.2, 0.6))
        arguments = [argument(field, mistakes) for field in fields]
        fake.result, fake.is_old, fake.nodes = random.choice(results), random.random() < 0.1, size
        try:
            repr(entry(*arguments))
            accepted += 1
        except REFUSALS:
            pass
    fake.result = 0
    cu.cuGraphDestroy(cu.CUgraph(1))
    return accepted


def references():
    cu.cuCtxSynchronize()
    _peers._remembered_reader.cache_clear()
    assert len([cu.CUevent(64) for _ in range(64)])  # Fills the list of spare handles.
    gc.collect()
    sys._clear_type_cache()
    return [
        sys.getrefcount(each) for each in (callback, *WRONG) if not isinstance(each, int | None)
    ]


def may_keep(fields):
    """Whether a call that succeeds rightly holds on to something."""
    return any(
        field.shape in ("CALLBACK", "PITCHED", "KERNEL_PARAMS")
        or (field.base.name in MEMBERS and may_keep(MEMBERS[field.base.name]))
        for field in fields
    )


def main():
    random.seed(SEED)
    gc.freeze()
    functions, plans = api().functions_on("linux"), plan.plans(api())
    never, total = [], 0
    for each in functions:
        renamed = each.symbol == each.name and hasattr(cu, f"{each.name}_v1")
        entry = getattr(cu, f"{each.symbol}_v1" if renamed else each.symbol)
        how = plans[each.legacy_symbol]
        accepted = try_out(entry, how.arguments, (0, 0, 0, FAILURE))
        if not accepted:
            never.append(each.symbol)
        total += accepted
        results = (FAILURE,) if how.role in KEEPING or may_keep(how.fields) else (0, FAILURE)
        before, blocks = references(), sys.getallocatedblocks()
        try_out(entry, how.arguments, results)
        # A release lets go of what earlier calls kept. Caches explain a few blocks.
        assert all(now <= then for now, then in zip(references(), before, strict=True)), each.symbol
        assert sys.getallocatedblocks() - blocks < 12, each.symbol
    print(f"{2 * CALLS * len(functions)} calls, {total} accepted; never accepted: {never}")


main()
