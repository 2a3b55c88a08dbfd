"""A ready pair's header: the declarations that go into its template."""

from collections.abc import Iterator
from itertools import pairwise
from textwrap import indent

from cuload_gen import ctext, project
from cuload_gen.c_types import Signature
from cuload_gen.model import (
    Alias,
    Api,
    Callback,
    Constant,
    Enum,
    Function,
    Handle,
    Member,
    Record,
    TypeDeclaration,
)
from cuload_gen.versions import major_of

# How C spells an integer of each type without a cast, which #if could not read.
# A long literal has no suffix, which on Windows would cut it to 32 bits.
SUFFIXES = {
    "int": "",
    "unsigned long": "",
    "unsigned int": "u",
    "long long": "ll",
    "unsigned long long": "ull",
}
FIRST_IN_HEX = 0x1000
INT_MAX = 2**31 - 1


def emit(api: Api) -> dict[str, str]:
    library = api.library
    pieces = {
        "synonyms.inc": synonym_of_every_symbol(api),
        "wrapped.inc": "\n".join(
            f'#define CULOAD_WRAPPER_{name} ~, "{function.symbol}"'
            for name, function in api.wrappers.items()
        ),
        "names.inc": "\n\n".join(names(api, header) for header in api.headers),
    }
    if library.ready.template:
        pieces |= for_own_template(api)
    pieces = {name: library.own(text) for name, text in pieces.items()}
    if not library.ready.template:
        pieces["declarations.inc"] = whole(api)
    text = ctext.stitch(library, ctext.header_template(library), pieces)
    return {f"{library.stem}.h": ctext.BANNER + text}


def whole(api: Api) -> str:
    """All that the vendor's header has, under its guard."""
    library = api.library
    parts = [library.own(part(api, header)) for header in api.headers]
    if library.ready.declarations:
        parts.append(ctext.part(library, library.folder / library.ready.declarations, {}))
    return guarded(library.ready.guard, "\n".join(parts))


def for_own_template(api: Api) -> dict[str, str]:
    """The pieces of a header that has major versions, stream modes and optional parts."""
    pieces = {
        "version.inc": f'#define CULOAD_VERSION "{project.VERSION}"',
        "majors.inc": majors(api),
        "parts.inc": "\n".join(
            f"#define {ctext.part_name(header)} {index}" for index, header in enumerate(api.headers)
        ),
        "legacy.inc": "\n".join(of_mode(api, header, "legacy") for header in api.headers),
        "per_thread.inc": "\n".join(of_mode(api, header, "per_thread") for header in api.headers),
    }
    for header in api.headers:
        stem = header.removesuffix(".h")
        pieces[f"{stem}.inc"] = part(api, header)
        pieces[f"{stem}-foreign.inc"] = foreign_types(api, header)
    return pieces


def synonym_of_every_symbol(api: Api) -> str:
    """The vendor's own macro for declaring superseded symbols implies CULOAD_EVERY_SYMBOL."""
    macro = api.library.ready.every_symbol
    condition = f"defined({macro}) && !{ctext.EVERY_SYMBOL}"
    return ctext.conditional([(condition, "#define CULOAD_EVERY_SYMBOL")]) if macro else ""


def majors(api: Api) -> str:
    macro = api.library.ready.major_macro
    lines = [f"#ifndef {macro}", f"#define {macro} {api.newest_major}", "#endif"]
    for index, (major, release) in enumerate(api.majors.items()):
        lines.append(f"#{'elif' if index else 'if'} {macro} == {major}")
        lines.append(f"#define {api.library.ready.release_macro} {release}")
        for other in api.majors:
            warning = " CULOAD_WARN_DEPRECATED" if other <= major else ""
            lines.append(f"#define CULOAD_DEPRECATED_{other}{warning}")
    choices = ", ".join(map(str, api.majors))
    return "\n".join([*lines, "#else", f'#error "{macro} must be one of {choices}"', "#endif"])


def part(api: Api, header: str) -> str:
    """What one of the vendor's headers declares."""
    own = [name for name, declaration in api.types.items() if declaration.header == header]
    types = [
        typedef(api, t)
        for t in api.needed_types(sorted(own))
        if t.header == header and not (isinstance(t, Record) and t.nested)
    ]
    modes = [mode for mode in ("legacy", "per_thread") if functions_of(api, header, mode)]
    sections = [
        "\n".join(f"#define {pending(step, header)}" for step in [*modes, "names"]),
        "\n".join(constant(api, c) for c in api.constants.values() if c.header == header),
        "\n".join(f"\n{text}\n" if "\n" in text else text for text in types),
        prototypes(api, functions_of(api, header, "both")),
    ]
    return "\n\n".join(filter(None, sections))


def pending(step: str, header: str) -> str:
    """Defined from when a part is declared until the header has taken this step for it."""
    return f"CULOAD_PENDING_{step}_{header.removesuffix('.h')}".upper()


def once(step: str, header: str, *blocks: str) -> str:
    """Blocks that are compiled only while this step is pending, however often they are included."""
    macro = pending(step, header)
    return "\n".join([f"#ifdef {macro}", f"#undef {macro}", *filter(None, blocks), "#endif"])


def functions_of(api: Api, header: str, mode: str) -> list[Function]:
    """Those that belong to the "legacy" stream mode, to the "per_thread" one, or to "both"."""

    def mode_of(function: Function) -> str:
        if function.per_thread:
            return "per_thread"
        return "legacy" if function.symbol in api.twins else "both"

    return [f for f in api.functions.values() if f.header == header and mode_of(f) == mode]


def of_mode(api: Api, header: str, mode: str) -> str:
    functions = functions_of(api, header, mode)
    return once(mode, header, prototypes(api, functions)) if functions else ""


def prototypes(api: Api, functions: list[Function]) -> str:
    return ctext.grouped((visible(api, f), prototype(api, f)) for f in functions)


def foreign_types(api: Api, header: str) -> str:
    """Typedefs for another API's types, such as OpenGL's, for when its header is not there."""
    used = {p.type.name for f in api.functions.values() if f.header == header for p in f.params}
    lines = []
    for name in sorted(used - set(api.library.ready.guarded_by_template)):
        alias = api.types.get(name)
        if isinstance(alias, Alias) and alias.foreign:
            lines.append(
                guarded(f"CULOAD_STAND_IN_{name}", f"typedef {alias.target.declare(name)};")
            )
    return "\n".join(lines)


def number(value: int) -> str:
    return hex(value) if value >= FIRST_IN_HEX else str(value)


def constant(api: Api, macro: Constant) -> str:
    if macro.enumerator:
        text = macro.enumerator
    elif macro.text is not None:
        text = ctext.string(macro.text)
    elif api.moves(macro):
        text = by_release(macro)
    elif macro.type.declare() in SUFFIXES:
        text = number(macro.value) + SUFFIXES[macro.type.name]
        text = f"({text})" if macro.value < 0 else text
    else:
        text = f"(({macro.type.declare()}){number(macro.value)})"
    line = f"#define {macro.name} {text}"
    common = macro.name in api.library.ready.common_macros
    return f"#ifndef {macro.name}\n{line}\n#endif" if common else line


def by_release(macro: Constant) -> str:
    """The value that the library in use expects. The pair's own declarations define the test.

    It is unsigned like the member that takes it: within braces, C++ converts only constants."""
    choices = [
        f"CULOAD_IS_FROM({start}, {end}) ? {macro.history[start]}u : "
        for start, end in pairwise(macro.history)
        if macro.history[start] != macro.value
    ]
    return f"({''.join(choices)}{macro.value}u)"


def typedef(api: Api, declaration: TypeDeclaration) -> str:
    name = declaration.name
    match declaration:
        case Alias():
            texts = {m: f"typedef {declaration.target_at(m).declare(name)};" for m in api.majors}
            text = ctext.conditional(ctext.by_major(api, texts))
        case Handle():
            text = f"typedef struct {declaration.tag} *{name};"
        case Callback():
            convention = api.library.ready.callback_convention
            signature = Signature(declaration.result, declaration.params, attributes=convention)
            text = f"typedef {signature.declare(f'*{name}', pointed_at=True)};"
        case Enum():
            text = enum(api, declaration)
        case Record():
            text = f"typedef {record(api, declaration)} {name};"
    if declaration.internal:  # Profilers and interposers define these names themselves.
        return ctext.conditional([(ctext.EVERY_SYMBOL, text)])
    guard = api.library.ready.type_guards.get(name)
    return guarded(guard, text) if guard else text


def guarded(guard: str, text: str) -> str:
    return f"#ifndef {guard}\n#define {guard}\n{text}\n#endif"


def braced(keyword: str, tag: str, body: str) -> str:
    body = indent(body, "    ", lambda line: not line.startswith("#"))
    return f"{keyword} {tag}".rstrip() + f" {{\n{body}\n}}"


def enum(api: Api, declaration: Enum) -> str:
    """C++ wants one definition of a type in a program, whatever major version each file asks for.

    So a value that an older one has is an enumerator of its own, which a macro selects.
    """
    values, macros = [], []
    for each in declaration.values:
        values.append(f"{each.name} = {number(each.value)},")
        for major, value in each.older.items():
            older = f"CULOAD_{major}_{each.name}"
            values.append(f"{older} = {number(value)},")
            macros.append(
                (f"{api.library.ready.major_macro} == {major}", f"#define {each.name} {older}")
            )
    body = braced("enum", declaration.tag, "\n".join(values))
    is_unsigned = any(each.value > INT_MAX for each in declaration.values)  # ISO C has only int
    keyword = "CULOAD_EXTENSION typedef" if is_unsigned else "typedef"
    return f"{keyword} {body} {declaration.name};\n{ctext.grouped(macros)}".rstrip()


def record(api: Api, declaration: Record) -> str:
    keyword = declaration.keyword + ("" if declaration.nested else " CULOAD_MAY_ALIAS")
    return braced(keyword, declaration.tag, "\n".join(members(api, declaration)))


def members(api: Api, parent: Record) -> Iterator[str]:
    if parent.over_aligned:
        texts = {major: f"CULOAD_ALIGNED({parent.align_at(major)})" for major in api.majors}
        yield ctext.conditional(ctext.by_major(api, texts))
    for each in parent.members:
        yield member(api, parent, each) + ";"


def member(api: Api, parent: Record, each: Member) -> str:
    text = each.type.declare(each.name)
    inner = api.records.get(each.type.name)
    if inner is parent:  # whose typedef is not complete yet
        return text.replace(parent.name, f"{parent.keyword} {parent.tag}", 1)
    if inner and inner.nested:
        text = text.replace(inner.name, record(api, inner), 1)
    return text if each.name else f"CULOAD_EXTENSION {text}"


def unshadowed(api: Api, function: Function) -> list[str]:
    """The conditions under which a symbol's name does not stand for its successor."""
    views = api.names.get(function.symbol)
    own = [m for m in api.majors if not views or views[m, False].symbol == function.symbol]
    return [condition for condition, _ in ctext.by_major(api, dict.fromkeys(own, ""))]


def visible(api: Api, function: Function) -> str:
    """A shadowed symbol is left undeclared, so that a program may #undef its name and reuse it."""
    runs = unshadowed(api, function)
    if runs == [""]:  # No major version shadows it.
        return ctext.on_platform(function)
    return ctext.both(ctext.on_platform(function), f"({' || '.join([ctext.EVERY_SYMBOL, *runs])})")


def prototype(api: Api, function: Function) -> str:
    warning = ""
    if function.deprecated and api.library.ready.major_macro:
        warning = f"CULOAD_DEPRECATED_{major_of(function.deprecated)} "
    elif function.deprecated:
        warning = "CULOAD_WARN_DEPRECATED "
    linkage = "CULOAD_BY_VALUE_API" if function.takes_struct else "CULOAD_API"
    return f"{warning}{linkage} {function.prototype};"


def names(api: Api, header: str) -> str:
    """The macros and inline functions that bind a header's plain names to symbols."""
    macros = {
        name: {view: binding.expansion for view, binding in views.items() if binding.macro}
        for name, views in api.names.items()
        if api.functions[views[api.newest_major, False].symbol].header == header
    }
    inlines = [
        (ctext.both(declared, ctext.per_thread(api)), wrapper(api, name, function))
        for name, function in api.wrappers.items()
        for declared in unshadowed(api, function)
        if function.header == header
    ]
    return once("names", header, ctext.conditional(inlines), ctext.defines(api, macros))


def wrapper(api: Api, name: str, function: Function) -> str:
    return (
        f"static inline {function.signature.declare(name)} {{\n"
        f"    {api.library.ready.wrapper_statement}\n"
        f"    return {function.symbol}({function.c_args});\n}}"
    )
