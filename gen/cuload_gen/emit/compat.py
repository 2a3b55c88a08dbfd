"""compat/: headers that let a program written for the vendor's headers build on ours."""

from dataclasses import replace

from cuload_gen import ctext
from cuload_gen.library import Library, typedefs_header
from cuload_gen.model import Api, Function

# Each is a system header, as a toolkit's usually is. That also allows #include_next.
PREAMBLE = """\
#ifdef __GNUC__
#pragma GCC system_header
#endif
"""

TOOLKITS_OWN = """\
/* {reason} */
#if defined(__has_include_next){condition}
#if __has_include_next(<{name}>)
#include_next <{name}>
#endif
#endif
"""

TYPEDEFS = """\
#include "{header}"

#ifndef {is_ours}
/* The vendor's {main} came first, and only the typedefs of its own toolkit fit its types. */
#include_next <{name}>
#elif !defined({guard})
#define {guard}

#ifdef __cplusplus
extern "C" {{
#endif

{typedefs}

#ifdef __cplusplus
}}
#endif

{aliases}

#endif
"""


def emit(api: Api) -> dict[str, str]:
    library = api.library
    reason = "Programs include this header of the toolkit, and use nothing from it."
    files = {
        name: TOOLKITS_OWN.format(reason=reason, condition="", name=name)
        for name in library.ready.empty_stand_ins
    }
    for header in api.headers:
        files[header] = library.own(stand_in(library, header))
        if library.ready.pointer_prefix:
            files[typedefs_header(header)] = typedefs(api, header)
    folder = library.compat_folder
    return {f"{folder}/{name}": ctext.BANNER + PREAMBLE + text for name, text in files.items()}


def is_ours(library: Library) -> str:
    """The macro which says that the pair's header, and not the vendor's, has declared the API."""
    return f"CULOAD_IS_{guard_of(library.headers[0])}"


def guard_of(header: str) -> str:
    return header.upper().replace(".", "_")


def stand_in(library: Library, header: str) -> str:
    """The toolkit's header has the same guard as ours, which then adds only its own functions."""
    main, ready = library.headers[0], library.ready
    text = "".join(f"#include <{name}>\n" for name in ready.prerequisites.get(header, ()))
    if header == main:
        choices = filter(None, [ready.major_macro, "CULOAD_EVERY_SYMBOL"])
        text += TOOLKITS_OWN.format(
            reason="A build that has a toolkit keeps it, unless it asks for cuload's declarations.",
            condition="".join(f" && !defined({macro})" for macro in choices),
            name=header,
        )
    else:
        text += f'#include "{main}"\n' + TOOLKITS_OWN.format(
            reason=f"Where {main} is a toolkit's, so is this.",
            condition=f" && !defined({is_ours(library)})",
            name=header,
        )
    if ready.template:
        text += f"#define CULOAD_ONLY {ctext.part_name(header)}\n"
    return f'{text}#include "../cuload.h"\n'


def declared(api: Api, function: Function) -> str:
    """The condition under which the pair's header declares all the types of its parameters."""
    types = api.needed_types(param.type.name for param in function.params)
    internal = any(each.internal for each in types)
    return ctext.both(ctext.on_platform(function), ctext.EVERY_SYMBOL if internal else "")


def typedef(api: Api, function: Function) -> str:
    signature = replace(function.signature, attributes=api.library.ready.convention)
    return f"typedef {signature.declare(f'*{function.pointer_type}', pointed_at=True)};"


def typedefs(api: Api, header: str) -> str:
    name = typedefs_header(header)
    functions = {f.pointer_type: f for f in api.functions.values() if f.header == header}
    aliases = {
        alias: targets
        for alias, targets in api.pointer_aliases.items()
        if any(target in functions for target in targets.values())
    }
    return TYPEDEFS.format(
        header=header,
        name=name,
        main=api.library.headers[0],
        is_ours=is_ours(api.library),
        guard=guard_of(name),
        typedefs=ctext.grouped((declared(api, f), typedef(api, f)) for f in functions.values()),
        aliases=ctext.defines(api, aliases),
    )
