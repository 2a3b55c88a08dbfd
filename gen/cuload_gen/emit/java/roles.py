"""What a function's role does to streams, graphs, contexts and owners. Most libraries have none."""

from collections.abc import Iterator

from cuload_gen.effects import Role, Thing
from cuload_gen.emit.java import members
from cuload_gen.emit.java.syntax import class_of, length
from cuload_gen.meaning import Lifetime
from cuload_gen.model import Api, Function, Kind, Param

# The method for each way to make an object.
CREATING = {
    Role.CREATE: "Owners.creates",
    Role.CREATE_IN_CONTEXT: "Contexts.createsInCurrent",
    Role.LOAD_LIBRARY: "Owners.loadsLibrary",
}
# The method of Contexts for each way to end one. It takes the call's first argument.
ENDING_A_CONTEXT = {
    Role.DETACH_CONTEXT: "detaches",
    Role.DESTROY_CONTEXT: "destroys",
    Role.RESET_PRIMARY: "resets",
    Role.RELEASE_PRIMARY: "releases",
    Role.DESTROY_GREEN: "destroysGreen",
}


def preconditions(api: Api, function: Function) -> Iterator[str]:
    if role(api, function) is Role.CREATE_CONTEXT or function.name in api.effects.makes_current:
        yield f'Contexts.requirePlatformThread("{function.symbol}");'


def steps(api: Api, function: Function) -> Iterator[str]:
    yield from on_streams(api, function)
    yield from on_graphs(api, function)
    yield from on_owners(api, function)
    yield from on_contexts(api, function)
    first = function.params[0] if function.params else None
    if role(api, function) is Role.REGISTER_PINNED and first and first.rule:
        yield f"Registrations.registers(call, {first.name}, {length(first.rule.length)});"
    elif role(api, function) is Role.FREE_PINNED and first:
        yield f"Registrations.unregisters(call, {first.name});"


def on_contexts(api: Api, function: Function) -> Iterator[str]:
    kind = role(api, function)
    if kind in ENDING_A_CONTEXT:
        yield f"Contexts.{ENDING_A_CONTEXT[kind]}(call, {function.params[0].name});"
    elif kind is Role.CREATE_GREEN:
        device = named(api, function, Thing.DEVICE)[0]
        yield f"Contexts.createsGreen(call, {created(function).name}, {device});"
    elif kind is Role.DESTROY and named(api, function, Thing.CODE):
        yield "Kernels.forget();"


def on_streams(api: Api, function: Function) -> Iterator[str]:
    match role(api, function):
        case Role.ENQUEUE if any(keeps_memory(api, param) for param in function.params):
            yield f"Streams.queues(call, {stream(api, function)});"
        case Role.BEGIN_CAPTURE:
            into_given = "true" if named(api, function, Thing.GRAPH) else "false"
            yield f"Captures.begins(call, {stream(api, function)}, {into_given});"
        case Role.END_CAPTURE:
            yield f"Captures.ends(call, {stream(api, function)});"
        case Role.DESTROY if named(api, function, Thing.STREAM):
            yield f"Captures.destroysStream(call, {stream(api, function)});"


def keeps_memory(api: Api, param: Param) -> bool:
    if members.points_at_pointers(api, param):
        return members.keeps(api, api.records[param.type.base.name])
    return bool(param.rule and param.rule.kept)


def on_graphs(api: Api, function: Function) -> Iterator[str]:
    graphs, nodes, executables = (
        named(api, function, thing) for thing in (Thing.GRAPH, Thing.NODE, Thing.EXECUTABLE)
    )
    # A node of another type, such as a memset, never has anything to keep or to let go of.
    structs = [param for param in function.params if members.points_at_pointers(api, param)]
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
                copier = f"copies -> {class_of(api, 'Members')}.{record.name}(copies, {out.name})"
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
            yield f"Executables.launches(call, {executables[0]}, {stream(api, function)});"
        case Role.DESTROY if executables:
            yield f"Executables.destroys(call, {executables[0]});"
        case _ if function.name in api.effects.removes_edges:
            sources = function.params[1]
            assert sources.rule
            yield f"Sinks.removesEdges(call, {sources.name}, {length(sources.rule.length)});"


def on_owners(api: Api, function: Function) -> Iterator[str]:
    if creates_an_owner(api, function):
        method = CREATING[api.effects.roles[function.name]]
        owner = created(function)
        yield f'{method}(call, "{owner.type.name}", {owner.name});'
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


def named(api: Api, function: Function, thing: Thing) -> list[str]:
    """The parameters that are such a thing."""
    values = (param for param in function.params if not param.type.pointers)
    return [param.name for param in values if api.effects.things.get(param.type.name) is thing]


def created(function: Function) -> Param:
    """The parameter that receives the new object."""
    return next(p for p in function.params if p.type.pointers and p.type.base.kind is Kind.HANDLE)


def stream(api: Api, function: Function) -> str:
    name = named(api, function, Thing.STREAM)[0]
    return f"Streams.perThread({name})" if function.per_thread else name
