"""Writes valid programs that are hard to judge, each around one call that an old driver lacks."""

import random
from dataclasses import dataclass

# Each with its arguments. CUDA 12.2 has only the first, and cuEventElapsedTime before major 13.
CALLS = {
    "cuStreamGetId": "(0, &number)",
    "cuStreamGetDevice": "(0, &device)",
    "cuStreamGetGreenCtx": "(0, &green)",
    "cuEventElapsedTime": "(&elapsed, event, event)",
    "cuGreenCtxGetId": "(green, &number)",
}
VARIABLES = """
static unsigned long long number;
static CUdevice device;
static CUgreenCtx green = (CUgreenCtx)8;
static CUevent event = (CUevent)8;
static float elapsed;
static int r, ok;
static void note(const char *text) { (void)text; }
static void force(int *flag) { *flag = 1; }
"""
MACROS = """
#define ERROR "e"
#define CHECK(x) do { if ((x) != 0) note("failed"); } while (0)
#define TWO(x) note("first"); x
#define BLOCK(x) { (void)x; }
#define ENDED(x) (void)x;
#define WARN(x) if (x) note("warned")
#define EITHER a || b
#define OTHERWISE } else {
#define CASE(n) case n:
#define PLACE(name) name:
#define DROP(...)
#define WHEN(x) if (x)
#define JOINED(x, y) GLUED(x, y)
#define GLUED(x, y) x##y
#define APPLY(f, ...) f(__VA_ARGS__)
#define TEXT(x) #x
#define NEGATED(x) !x
#define LATE LATER
#define LATER OTHERWISE
"""
# A failed call leaves its reason with the loader.
MAIN = """
int main(void) {
    if (cuInit(0)) return 2;
    for (int i = 0; i < 4; i++) run(i & 1, i >> 1);
    return *cuload_last_error() != 0;
}
"""
# In these, $S is the statement that holds the call, $C a condition, $J a jump and $L a label.
PLAIN = [
    "if ($C) $S",
    "if ($C) { $S }",
    'if ($C) { note("x"); $S r = 0; }',
    "if ($C) r = 1; else $S",
    "if ($C) { r = 1; } else { $S }",
    "if ($C) $J $S",
    '{ if ($C) { note("x"); $J } $S }',
    "if (a) r = 1; else if ($C) { $S }",
    "for (int i = 0; i < 2; i++) { if ($C) continue; $S }",
    "if ($C) { switch (a) { case 0: $S break; default: r = 1; } }",
    "if ($C) {\n#ifdef FEATURE\n$S\n#endif\n}",
]
TRICKY = [
    "if ($C) r = 1; $S",
    "if ($C); $S",
    "if ($C) { if (a) $J } $S",
    "if ($C) { if (a) { $J } } $S",
    "if (a) if ($C) $J $S",
    "if (a) { if ($C) $J } $S",
    "if (a) r = 1; else if ($C) $J $S",
    "if ($C) if (a) r = 1; else $S",
    "if ($C) if (a); else $S",
    "if ($C) WARN(a); else $S",
    "if ($C) BLOCK(1) $S",
    "if ($C) ENDED(1) $S",
    "if ($C) { r = 1; OTHERWISE $S }",
    "WHEN(a) if ($C) $J $S",
    "DROP(if ($C) $J) $S",
    "DROP(r = 1; if ($C) $J) $S",
    "DROP(r = 1; if ($C) $J r = 2;) $S",
    "if (a) goto $L; if ($C) { $L: $S }",
    "if (a) goto $L; if ($C) { PLACE($L) $S }",
    "if (a) goto $L; if ($C) $L: $S",
    "if ($C) goto $L; r = a ? 1 : 2; $L: $S",
    "switch (a) { case 0: if ($C) break; case 1: $S }",
    "switch (a) { case 0: if ($C) break; CASE(1) $S }",
    "switch (a) { case 0: if ($C) { default: $S } }",
    "do { if ($C) break; } while (0); $S",
    "ok = $C; if (a) force(&ok); if (ok) $S",
    "\n#ifdef FEATURE\nif ($C) $J\n#endif\n$S",
    "\n#ifdef FEATURE\nif ($C)\n#endif\n$S",
    "\n#ifdef FEATURE\nif (a)\n#endif\nif ($C) $J $S",
    "\n#ifdef FEATURE\nif (a)\n#else\nr = 1;\n#endif\nif ($C) $J $S",
    "\n#ifdef FEATURE\nif ($C) {\n#else\nif (a) {\n#endif\n$S }",
    "if ($C) {\n#ifdef FEATURE\n} {\n#endif\n$S }",
    "if ($C) { r = 1;\n#ifdef FEATURE\n$J\n#endif\n} $S",
    "\n#if 0\nif ($C) $J isn't /* code\n#endif\n$S /* */",
    "\n#if CUDA_VERSION >= 13000 || defined FEATURE\nr = 1;\n#else\n$S\n#endif\n",
    "\n#if CULOAD_CUDA_MAJOR > 12\n$S\n#endif\n",
    "\n#if !defined(CUDA_VERSION) == 0\n$S\n#endif\n",
    "/* if ($C) */ $S",
    "// if ($C)\n$S",
    'note(ERROR"(code"); $S note("(end)");',
    'note(R"x()" /*)x"); $S note("*/");',
    "r = '\"'; $S r = '\"';",
    'note("\\\\"); $S note("//");',
    "r = 1'000; $S r = 0xf'ff;",
    "if ($C) <% r = 1; %> $S",
    "if ($C) { r = 1; LATE $S }",
    "DROP(if ($C) {) $S DROP(})",
    "\n#if 0 && EITHER || 1\n$S\n#endif\n",
    "\n#if CUDA_VERSION < 12000\n#elif CUDA_VERSION > 99000\n#else\n$S\n#endif\n",
    "if (a)\n#define UNUSED ;\nif ($C) $J $S",
    "\n#define return\nif ($C) $J\n#undef return\n$S",
    "[&] { if ($C) $J }(); $S",
]
# Here $E is the call, as an expression.
STATEMENTS = [
    *["$E;", "r = $E;", "CHECK($E);", "(void)$E;"] * 2,
    "TWO($E);",
    "r = $C && $E;",
    "r = $C || $E;",
    "r = $C ? $E : 0;",
    "r = $C ? 0 : $E;",
    "r = ($C && a) || $E;",
    "r = $C && a || $E;",
    "r = $C && EITHER && $E;",
    "r = ($C && a, $E);",
    "if ($C && $E == 0) r = 1;",
    "if ($C || $E) r = 1;",
    "r = NEGATED($C && $E);",
    "r = a && $C ? 0 : $E;",
    "r = a && $C || $E;",
]
CONDITIONS = [
    *["$T", "!$T"] * 8,
    *["$T == 0", "($T)", "!($T)", "$T && a", "!$T || a", "$T || a", "!$T && a", "a && $T"],
    *["$T && EITHER", "$T == a", "a == $T", "($T, a)", "(a ? $T : 1)", "$T | a", "!!$T"],
    *["$T && $T", "$T || $T", "!($T && a)", "!($T || a)", "$T && a or b", "(ok = $T) || b"],
]
# $N is the function's name and $R the same without "cu". With what each needs above the code.
SPELLINGS = [
    *[("", "$N$A")] * 24,
    ("", "(*$N)$A"),
    ("", "APPLY(, $N)$A"),
    ("", "$N /* ( */ $A"),
    ("#define ALIAS $N", "ALIAS$A"),
    ("#define CU(name) cu##name", "CU($R)$A"),
    ("%:define CU(name) cu %:%: name", "CU($R)$A"),
    ("#define PREFIX cu\n#define GPU(name) JOINED(PREFIX, name)", "GPU($R)$A"),
    ("", "GLUED(cu, $R)$A"),
    ("", "APPLY(GLUED, cu, $R)$A"),
    ("#define EACH(X) X(cu, $R)", "EACH(GLUED)$A"),
    ("#include <sys/cdefs.h>", "__CONCAT(cu, $R)$A"),
    ('#include "part.txt"', "part()"),
    ("#include <part.txt>", "part()"),
    ('#define PART "part.txt"\n#include PART', "part()"),
    ("#include TEXT(part.txt)", "part()"),
    ("static __typeof__(&$N) pointer = $N;", "pointer$A"),
    ("static struct { __typeof__(&$N) f; } table = {$N};", "table.f$A"),
    ("", '((CUresult (*)(...))cuload_symbol("$N"))$A'),
    ("#define CUresult r=", "({ CUresult $N$A; r; })"),
    ("#define RUN(CUresult) ({ CUresult $N$A; r; })", "RUN(r =)"),
    ("#define PASS(cuInit) cuInit(cu, $R)", "PASS(GLUED)$A"),
    (
        "#define TRY(cuStreamGetDevResource) (CULOAD_HAS(cuStreamGetDevResource) ? $N$A : 0)",
        "TRY(cuInit)",
    ),
    ("#if __has_include(<a/*b>)\n#endif\n#define ALIAS $N\n/* */", "ALIAS$A"),
    ("", "DEFINED_NAME$A"),
    ("", "JOINED(DEFINED_START, $R)$A"),
    ("#include <far.h>", "far()"),
    ('#include "../lib/beside.h"', "beside()"),
    ("CUresult listed(void);", "listed()"),
    ("$D", '((CUresult (*)(...))dlsym($H, "$N"))$A'),
    ("$D", '((CUresult (*)(...))dlsym($H, "cu" TEXT($R)))$A'),
]
CALLER = "CUresult {}(void) {{ return $N$A; }}\n"
HEAD = '#include "cuload.h"\n' + VARIABLES
# For a word of a spelling: what else the compiler is given, and the files that go with it.
SURROUNDINGS = {
    "DEFINED_NAME": ("-DDEFINED_NAME=$N", {"src/Makefile": "CFLAGS = -DDEFINED_NAME=$N"}),
    "DEFINED_START": ("-DDEFINED_START=cu", {"src/Makefile": "CFLAGS = -DDEFINED_START=cu"}),
    "far": ("-Ilib", {"lib/far.h": "static " + CALLER.format("far")}),
    "beside": (
        "lib/beside.cpp",
        {"lib/beside.h": "CUresult beside();", "lib/beside.cpp": HEAD + CALLER.format("beside")},
    ),
    "listed": (
        "lib/listed.cpp",
        {
            "src/Makefile": "app: ../lib/listed.cpp",
            "lib/listed.cpp": HEAD + CALLER.format("listed"),
        },
    ),
}
SETTINGS = [
    *[""] * 6,
    "#define CULOAD_CUDA_MAJOR 12",
    "#ifdef FEATURE\n#define CULOAD_CUDA_MAJOR 12\n#endif",
    "#include <cuload.h>\n#undef CULOAD_CUDA_MAJOR\n#define CULOAD_CUDA_MAJOR 12",
    "#define CUDA_API_PER_THREAD_DEFAULT_STREAM",
    "#ifndef CULOAD_CUDA_MAJOR\n#define CULOAD_CUDA_MAJOR 12\n#endif",
    "#ifdef FEATURE\n#include <cuload.h>\n#endif\n#define CULOAD_CUDA_MAJOR 12",
    "#include <cuload.h>\n#ifdef FEATURE\n#undef CULOAD_HAS\n#define CULOAD_HAS(f) 1\n#endif",
]


@dataclass
class Program:
    files: dict[str, str]  # of which the scan is given the folder src
    flags: list[str]  # that the scan is not told of


def program(seed):
    chance = random.Random(seed)
    name = chance.choice(list(CALLS))
    above, call = chance.choice(SPELLINGS)
    body = chance.choice(STATEMENTS).replace("$E", call)
    for layer in range(chance.randint(1, 3)):
        outer = chance.choice(chance.choice([PLAIN, TRICKY])).replace("$L", f"label{layer}")
        body = outer.replace("$S", f"{{ {body} }}" if needs_braces(body, chance) else body)
    text = "\n".join(
        [
            chance.choice(SETTINGS),
            '#include "cuload.h"',
            VARIABLES + MACROS + above,
            f"static void run(int a, int b) {{ {body} }}",
            MAIN,
        ]
    )
    text = fill(text, "$C", lambda: chance.choice(CONDITIONS))
    text = fill(text, "$T", lambda: test(chance, name))
    text = fill(text, "$J", lambda: chance.choice(["return;", "{ return; }"]))
    files = {"src/main.cpp": text, "src/part.txt": "static " + CALLER.format("part")}
    flags = chance.choice([[], ["-DFEATURE"]])
    for sign, (flag, more) in SURROUNDINGS.items():
        if sign in call:
            files |= more
            flags.append(flag.replace("$N", name))
    words = {"$N": name, "$R": name[2:], "$A": CALLS[name], "$D": "#include <dlfcn.h>"}
    words["$H"] = "dlopen(cuload_driver_path(), RTLD_NOW)"
    for hole, word in words.items():
        files = {file: text.replace(hole, word) for file, text in files.items()}
    files["src/main.cpp"] = saved_oddly(files["src/main.cpp"], name, chance)
    return Program(files, flags)


def needs_braces(body, chance):
    """Only a lone statement may go without, since an `else` may be next."""
    return body.count(";") > 1 or "#" in body or "//" in body or chance.random() < 0.2


def test(chance, name):
    other = chance.choice([name, name, *CALLS])
    version = chance.choice([12000, 12020, 12040, 12080, 12090, 13000])
    order = chance.choice([">=", ">=", ">", "<", "<="])
    return chance.choice(
        [
            f"CULOAD_HAS({name})",
            f"CULOAD_HAS( {other} )",
            f'cuload_has("{other}")',
            f"cuload_driver_version() {order} {version}",
        ]
    )


def fill(text, hole, choose):
    while hole in text:
        text = text.replace(hole, choose(), 1)
    return text


def saved_oddly(text, name, chance):
    """With lines broken at any point by a backslash, and perhaps with Windows' line ends."""
    if 'R"x' not in text and chance.random() < 0.3:
        start = text.index("static void run")
        points = [chance.randrange(start, len(text) - len(MAIN)) for _ in range(6)]
        for at in sorted({*points, text.rfind(name[2:]) + 3}, reverse=True):
            text = text[:at] + "\\\n" + text[at:]
    return text.replace("\n", chance.choice(["\n", "\n", "\r\n"]))
