"""A Rust call of each entry point, and the facts that facts.c and src/main.rs both print."""

from cuload_gen import ctext
from cuload_gen.emit import rust
from cuload_gen.model import Alias, Function


def emit(api):
    calls = "".join(call(f) for f in api.functions.values() if f.result == api.status)
    files = {
        "calls.rs": f"[\n{calls}]",
        "layouts.rs": block(line for line, _ in layouts(api)),
        "layouts.inc": "\n".join(line for _, line in layouts(api)),
        "view.rs": block(line for line, _ in view(api)),
        "view.inc": "\n".join(line for _, line in view(api)),
    }
    return {f"{api.library.name}/{name}": text for name, text in files.items()}


def block(lines):
    return rust.braced("", lines)


def call(function):
    arguments = ", ".join("trip.next()" for _ in function.params)
    call = f"symbols::{function.symbol}({arguments}).0"
    return f'{rust.on_platform(function)}("{function.symbol}", |trip| unsafe {{ {call} }}),\n'


def paths(api, record, in_rust="", in_c=""):
    """Each member at any depth, as the two languages reach it."""
    for member in record.members:
        name = rust.identifier(member.name) or "anonymous"
        deeper = in_rust + f".{name}", (f"{in_c}.{member.name}" if member.name else in_c)
        if member.name:
            yield deeper
        inner = api.records.get(member.type.name)
        if inner and inner.nested and not member.type.pointers:
            yield from paths(api, inner, *(path + "[0]" * len(member.type.dims) for path in deeper))


def declared(api, declaration, in_rust, in_c):
    """The two lines, on the platforms that have the function, or the header of anything else."""
    alike = (f for f in api.functions.values() if f.header == declaration.header)
    widest = max(alike, key=lambda function: len(function.platforms))
    function = declaration if isinstance(declaration, Function) else widest
    in_c = ctext.conditional([(ctext.on_platform(function), in_c)])
    return rust.on_platform(function) + in_rust, in_c


def layouts(api):
    for name, record in api.records.items():
        if not record.nested:
            yield declared(api, record, f"layout!({name});", f"LAYOUT({name});")
            if stamp := record.stamp:
                yield f"stamp!({name}, {stamp.member});", f"STAMP({name}, {stamp.constant});"
            for in_rust, in_c in paths(api, record):
                member = f'member!({name}, "{in_c[1:]}", {in_rust});'
                yield declared(api, record, member, f"MEMBER({name}, {in_c[1:]});")


def view(api):
    """What may depend on the major version and the stream mode."""
    if release := api.library.ready.release_constant:
        yield f"value!({release});", f"VALUE({release});"
    for name, declaration in api.types.items():
        if isinstance(declaration, Alias) and not declaration.foreign:
            yield declared(api, declaration, f"size!({name});", f"SIZE({name});")
    for name, enumerator in api.enumerators.items():
        yield declared(api, enumerator, f"value!({name}.0);", f"VALUE({name});")
    for name, constant in api.constants.items():
        if constant.text is not None:
            yield f"text!({name});", f"TEXT({name});"
        else:
            number = ".0" if constant.enumerator else ".get()" if api.moves(constant) else ""
            yield declared(api, constant, f"value!({name}{number});", f"VALUE({name});")
    for name, binding in api.bindings(api.newest_major).items():
        yield declared(api, api.functions[binding.symbol], f"name!({name});", f"NAME({name});")
