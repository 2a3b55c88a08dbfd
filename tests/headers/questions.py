"""C++ expressions, which the compiler answers once under NVIDIA's header and once under ours."""

from support import need, run


def answers(includes, flags, questions, folder):
    lines = "".join(f'say("{key}", ({value}));\n' for key, value in questions.items())
    source = f"""
        #include <cstddef>
        #include <cstdio>
        #include <typeinfo>
        {includes}
        #define IF_PRESENT(type, member, answer) []<class T>(T *t) -> long {{ \\
            if constexpr (requires {{ t->member; }}) return answer; else return -1; }}((type *)0)
        template <class T> void say(const char *key, T n) {{ printf("%s=%ld\\n", key, (long)n); }}
        void say(const char *key, const char *text) {{ printf("%s=%s\\n", key, text); }}
        int main() {{ {lines} }}"""
    cxx = need("g++", "apt install g++")
    run(cxx, "-std=c++20", "-w", *flags, "-xc++", "-", "-o", folder / "ask", input=source)
    return dict(line.split("=", 1) for line in run(folder / "ask").stdout.splitlines())


def about_values(api, words):
    questions = {}
    for name in words & api.enumerators.keys():
        questions[f"value {name}"] = name
        questions[f"type_of {name}"] = f"sizeof({name})"
    for name in words & api.constants.keys():
        questions[f"value {name}"] = name
        questions[f"type_of {name}"] = f"typeid({name}).name()"
    return questions


def about_layouts(api, words, older=False):
    """An `older` header may lack a member, which is then answered with -1, at a cost in time."""
    questions = {}
    for name in words & api.types.keys():
        if api.types[name].header:
            questions[f"type {name}"] = f"typeid({name}).name()"
            questions[f"size {name}"] = f"sizeof({name})"
            questions[f"align {name}"] = f"alignof({name})"
        for path in member_paths(api, api.records[name]) if name in api.records else ():
            offset, size = f"offsetof({name}, {path})", f"sizeof(({name} *)0)->{path}"
            if older:
                offset = f"IF_PRESENT({name}, {path}, offsetof(T, {path}))"
                size = f"IF_PRESENT({name}, {path}, sizeof t->{path})"
            questions |= {f"offset {name} {path}": offset, f"size {name} {path}": size}
    return questions


def member_paths(api, record, prefix=""):
    for member in api.fields(record):
        yield prefix + member.name
        inner = api.records.get(member.type.name)
        if inner and inner.nested:
            element = "[0]" * member.type.declare().count("[")
            yield from member_paths(api, inner, f"{prefix}{member.name}{element}.")
