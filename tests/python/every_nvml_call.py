"""Calls each function of cuload.nvml with plain arguments, in the fake library that is named."""

import importlib
import sys

from cuload_gen.emit.python import plan
from cuload_gen.model import Kind
from support import api

nvml = importlib.import_module("cuload.nvml")
model = api("nvml")


def argument(field):
    if field.shape in ("STRING", "BYTES"):
        return "text" if field.shape == "STRING" else bytes(field.extent)
    one = 1
    if field.base.kind is Kind.HANDLE:
        one = getattr(nvml, field.base.name)(64)
    elif field.base.kind is Kind.RECORD:
        members = plan.member_fields(model, model.records[field.base.name])
        pointers = (
            m for m in members if m.reads and (not m.in_place or m.base.kind is Kind.HANDLE)
        )
        one = getattr(nvml, field.base.name)(**{m.name: argument(m) for m in pointers})
    return [one] if field.shape == "ARRAY" else one


nvml.load(sys.argv[1])
by_symbol = {
    each.__name__: each for each in (getattr(nvml, n) for n in dir(nvml)) if callable(each)
}
plans = plan.plans(model)
for symbol, how in plans.items():
    repr(by_symbol[symbol](*map(argument, how.arguments)))
print(len(plans), "called")
