"""What an entry point tells its Call: what it is given, and what the driver then does with that."""

from collections.abc import Iterator
from dataclasses import dataclass

from cuload_gen.effects import Role
from cuload_gen.emit.java import members
from cuload_gen.emit.java.members import FUNCTION, GRAPH
from cuload_gen.emit.java.syntax import block, java_type, unsigned
from cuload_gen.meaning import Direction, Lifetime, Rule, Shape
from cuload_gen.model import Api, Function, Kind, Param

EXECUTABLE, NODE, STREAM = "CUgraphExec", "CUgraphNode", "CUstream"
# The method of Owners for each way to make an object.
CREATING = {
    Role.CREATE: "creates",
    Role.CREATE_IN_CONTEXT: "createsInContext",
    Role.LOAD_LIBRARY: "loadsLibrary",
}
# The method of Contexts for each way to end one. It takes the call's first argument.
ENDING_A_CONTEXT = {
    Role.DETACH_CONTEXT: "detaches",
    Role.DESTROY_CONTEXT: "destroys",
    Role.RESET_PRIMARY: "resets",
    Role.RELEASE_PRIMARY: "releases",
    Role.DESTROY_GREEN: "destroysGreen",
}
CODE = ("CUmodule", "CUlibrary")
REMOVING_EDGES = ("cuGraphRemoveDependencies",)


@dataclass(frozen=True)
class Plan:
    steps: list[str]
    arguments: list[str]  # What the driver is passed. A step may declare another for a parameter.


def plan(api: Api, function: Function) -> Plan | None:
    steps: list[str] = []
    arguments = []
    for param in function.params:
        steps += given(api, function, param, param.rule) if param.rule else []
        other = replacement(api, function, param, param.rule) if param.rule else ""
        if other:
            steps.append(f"MemorySegment {param.name}Passed = {other};")
        arguments.append(f"{param.name}Passed" if other else param.name)
    steps += effects(api, function)
    return Plan(steps, arguments) if steps else None


def given(api: Api, function: Function, param: Param, rule: Rule) -> Iterator[str]:
    what = f'"{function.symbol}: {param.name}"'
    if rule.lifetime in (Lifetime.ONCE, Lifetime.REGISTERED):
        yield f"call.keepsCallback({what}, {param.name});"
    elif rule.shape is Shape.BYTES and rule.kept:
        yield f"call.keeps({what}, {param.name});"
    elif rule.shape is Shape.OPTION_VALUES and rule.writes:
        options = f"new Options({what}, {rule.selector}, {param.name}, {count(function, rule)})"
        written = {v.enumerator for v in rule.variants if v.direction is not Direction.IN}
        bits = sum(1 << api.enumerators[name].value for name in written)
        yield options + (f".keepFor(call, {bits:#x}L);" if rule.kept else ".giveFor(call);")
    elif points_at_pointers(api, param):
        walk = f"Members.{param.type.base.name}"
        present = f"{param.name}.address() != 0"
        if rule.shape is Shape.ARRAY:
            size = param.type.pointee.size
            loop = f"for (long i = 0; {present} && i < {count(function, rule)}; i++)"
            yield block(loop, [f"{walk}(call, {param.name}.asSlice(i * {size}));"])
        else:
            yield f"if ({present}) {walk}(call, {param.name});"


def points_at_pointers(api: Api, param: Param) -> bool:
    """Whether the driver reads a struct here, and follows what is in it."""
    if param.type.base.kind is not Kind.RECORD or param.type.pointers != 1:
        return False
    record = api.records[param.type.base.name]
    return bool(param.rule and param.rule.reads and members.steps(api, record))


def replacement(api: Api, function: Function, param: Param, rule: Rule) -> str:
    """What the driver gets in place of an argument, if anything."""
    what = f'"{function.symbol}: {param.name}"'
    if rule.shape is Shape.KERNEL_PARAMS:
        return f"Kernels.checked(call, {kernel_params(function, param)})"
    if points_at_pointers(api, param):
        record = api.records[param.type.base.name]
        if members.has_kernel_params(api, record):
            many = f" * {count(function, rule)}" if rule.shape is Shape.ARRAY else ""
            return f"call.withSubstitutes({param.name}, {record.size}{many})"
    if rule.code:
        return f"Checks.code({what}, {param.name}, {count(function, rule)})"
    if rule.shape is Shape.IMAGE and rule.kept:
        rules = (p.rule for p in function.params if p.rule)
        options = next(r for r in rules if r.shape is Shape.OPTION_VALUES and not r.writes)
        return f"Owners.image(call, {what}, {param.name}, {count(function, options)})"
    if rule.lifetime is not Lifetime.ONCE:
        return ""
    if role(api, function) is Role.ENQUEUE:
        return f"Streams.queuesCallback(call, {stream(function)}, {param.name})"
    return f"Owners.destructor(call, {param.name})"


def kernel_params(function: Function, param: Param) -> str:
    """The arguments of a check in Kernels."""
    return f'"{function.symbol}: {param.name}", {handles(function, FUNCTION)[0]}, {param.name}'


def effects(api: Api, function: Function) -> Iterator[str]:
    yield from on_streams(api, function)
    yield from on_graphs(api, function)
    yield from on_owners(api, function)
    yield from on_contexts(api, function)
    first = function.params[0] if function.params else None
    if role(api, function) is Role.REGISTER_PINNED and first and first.rule:
        yield f"Registrations.registers(call, {first.name}, {count(function, first.rule)});"
    elif role(api, function) is Role.FREE_PINNED and first:
        yield f"Registrations.unregisters(call, {first.name});"


def on_contexts(api: Api, function: Function) -> Iterator[str]:
    kind = role(api, function)
    if kind in ENDING_A_CONTEXT:
        yield f"Contexts.{ENDING_A_CONTEXT[kind]}(call, {function.params[0].name});"
    elif kind is Role.CREATE_GREEN:
        yield f"Contexts.createsGreen(call, {created(function).name}, {device(function)});"
    elif kind is Role.DESTROY and function.params[0].type.name in CODE:
        yield "Kernels.forget();"


def on_streams(api: Api, function: Function) -> Iterator[str]:
    match role(api, function):
        case Role.ENQUEUE if any(keeps_memory(api, param) for param in function.params):
            yield f"Streams.queues(call, {stream(function)});"
        case Role.BEGIN_CAPTURE:
            into_given = "true" if handles(function, GRAPH) else "false"
            yield f"Captures.begins(call, {stream(function)}, {into_given});"
        case Role.END_CAPTURE:
            yield f"Captures.ends(call, {stream(function)});"
        case Role.DESTROY if handles(function, STREAM):
            yield f"Captures.destroysStream(call, {stream(function)});"


def keeps_memory(api: Api, param: Param) -> bool:
    if points_at_pointers(api, param):
        return members.keeps(api, api.records[param.type.base.name])
    return bool(param.rule and param.rule.kept)


def on_graphs(api: Api, function: Function) -> Iterator[str]:
    graphs, nodes, executables = (handles(function, name) for name in (GRAPH, NODE, EXECUTABLE))
    # A node of another type, such as a memset, never has anything to keep or to let go of.
    structs = [param for param in function.params if points_at_pointers(api, param)]
    params = "MemorySegment.NULL, 0"
    if structs:
        params = f"{structs[0].name}, {structs[0].type.pointee.size}"
    match role(api, function):
        case Role.ADD_NODE if structs or graphs[1:]:
            yield from (f"call.child = {child};" for child in graphs[1:])
            yield f"Graphs.addsNode(call, {created(function).name}, {graphs[0]});"
        case Role.SET_NODE if structs:
            yield f"Graphs.setsNode(call, {nodes[0]}, {params});"
        case Role.GET_NODE:
            out = function.params[-1]
            record = api.records.get(out.type.base.name)
            if record and members.keeps(api, record):
                yield f"Graphs.getsNode(call, {nodes[0]}, {out.name}, {record.size});"
            if record and members.read_back_steps(api, record):
                copier = f"copies -> Members.{record.name}(copies, {out.name})"
                yield f"Graphs.getsArrays(call, {nodes[0]}, {copier});"
        case Role.DESTROY_NODE:
            yield f"Graphs.destroysNode(call, {nodes[0]});"
        case Role.CLONE_GRAPH:
            yield f"Graphs.clones(call, {created(function).name}, {graphs[0]});"
        case Role.DESTROY if graphs:
            yield f"Graphs.destroys(call, {graphs[0]});"
        case Role.INSTANTIATE:
            yield f"Executables.instantiates(call, {created(function).name}, {graphs[0]});"
        case Role.SET_EXEC_NODE if structs or graphs:
            yield from (f"call.child = {child};" for child in graphs)
            yield f"Executables.setsNode(call, {executables[0]}, {nodes[0]}, {params});"
        case Role.UPDATE_EXEC:
            yield f"Executables.updates(call, {executables[0]}, {graphs[0]});"
        case Role.LAUNCH_GRAPH:
            yield f"Executables.launches(call, {executables[0]}, {stream(function)});"
        case Role.DESTROY if executables:
            yield f"Executables.destroys(call, {executables[0]});"
        case None if function.name in REMOVING_EDGES:
            sources = function.params[1]
            assert sources.rule
            yield f"Sinks.removesEdges(call, {sources.name}, {count(function, sources.rule)});"


def on_owners(api: Api, function: Function) -> Iterator[str]:
    if creates_an_owner(api, function):
        method = CREATING[api.effects.roles[function.name]]
        owner = created(function)
        yield f'Owners.{method}(call, "{owner.type.name}", {owner.name});'
    for param in function.params:
        if param.type.kind is not Kind.HANDLE:
            continue
        subject = f'call, "{param.type.name}", {param.name}'
        if role(api, function) is Role.DESTROY:
            if param.type.name in owner_types(api, *CREATING):
                yield f"Owners.destroys({subject});"
        elif param.type.name in owner_types(api, Role.CREATE_IN_CONTEXT):
            yield f"Owners.uses({subject});"


def creates_an_owner(api: Api, function: Function) -> bool:
    rules = (param.rule for param in function.params if param.rule)
    return role(api, function) in CREATING and any(
        rule.kept or rule.lifetime is Lifetime.REGISTERED for rule in rules
    )


def owner_types(api: Api, *roles: Role) -> set[str]:
    creators = (f for f in api.functions.values() if role(api, f) in roles)
    return {created(f).type.name for f in creators if creates_an_owner(api, f)}


def role(api: Api, function: Function) -> Role | None:
    return api.effects.roles.get(function.name)


def handles(function: Function, name: str) -> list[str]:
    return [p.name for p in function.params if p.type.kind is Kind.HANDLE and p.type.name == name]


def created(function: Function) -> Param:
    """The parameter that receives the new object."""
    return next(p for p in function.params if p.type.pointers and p.type.base.kind is Kind.HANDLE)


def device(function: Function) -> str:
    return next(p.name for p in function.params if p.type.name == "CUdevice")


def stream(function: Function) -> str:
    name = handles(function, STREAM)[0]
    return f"Streams.perThread({name})" if function.per_thread else name


def count(function: Function, rule: Rule) -> str:
    sibling = next(p for p in function.params if rule.length and p.name == rule.length.sibling)
    return unsigned(java_type(sibling), sibling.name)
