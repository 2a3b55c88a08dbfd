"""The generated classes of the Java package `cuload`, whose others are in bindings/java."""

from cuload_gen.emit.java import calls, members, types, views
from cuload_gen.emit.java.syntax import source_file
from cuload_gen.model import Api


def emit(api: Api) -> dict[str, str]:
    classes = calls.classes(api) | members.classes(api) | views.classes(api) | types.classes(api)
    return {f"cuload/{name}.java": source_file(text) for name, text in classes.items()}
