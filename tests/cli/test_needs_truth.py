"""cuload-gen's answers, held to what awkward programs do on old drivers.

CULOAD_AWKWARD=5000 makes a long run, and CULOAD_AWKWARD=5000:6000 one with other programs.
"""

import os
import shutil
from collections import Counter
from pathlib import Path

import support
from cli import awkward
from cuload_gen import cli
from support import BUILD, ROOT, run

OLD = [12020, 12090]


def driver(version):
    """A library with just the symbols of that version, which do nothing."""
    api = support.api()
    symbols = {f.symbol for f in api.functions_on("linux") if api.assured(f) <= version}
    lines = [f"int {symbol}(void) {{ return 0; }}" for symbol in symbols - {"cuDriverGetVersion"}]
    lines.append(f"int cuDriverGetVersion(int *version) {{ *version = {version}; return 0; }}")
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", f"{version}.so", input="\n".join(lines))
    return {"CULOAD_DRIVER": Path(f"{version}.so").resolve(), "LD_LIBRARY_PATH": BUILD}


def test_no_program_that_fails_is_passed_or_cut_short(gen, write, capsys):
    support.need("g++", "apt install g++")
    drivers = {version: driver(version) for version in OLD}
    newest = driver(support.api().toolkits[-1])
    seeds = range(*map(int, os.environ.get("CULOAD_AWKWARD", "40").split(":")))
    tally = Counter()
    for seed in seeds:
        program = awkward.program(seed)
        shutil.rmtree("src", ignore_errors=True)
        for name, text in program.files.items():
            write(name, text)
        flags = ["-w", "-Isrc", f"-I{ROOT}/include", *program.flags]
        run("cc", *flags, "src/main.cpp", f"-L{BUILD}", "-lcuload", "-ldl", "-o", "app")
        run("./app", env=newest)
        story = f"seed {seed}, {program.flags}:\n{program.files['src/main.cpp']}"

        for version, environment in drivers.items():
            works = run("./app", env=environment, check=False).returncode == 0
            passes = cli.main(["needs", "src", "--max", str(version)]) == 0
            guarded = "guarded" in capsys.readouterr().out
            assert works or not passes, f"passed for {version}, {story}"
            if not works:
                assert cli.main(["needs", "app", "--max", str(version)]), f"binary of {story}"
            tally["fails" if not works else "refused" if not passes else "passed"] += 1
            tally["passed by a guard"] += passes and guarded

        capsys.readouterr()
        imports = set(run("nm", "-uj", "app").stdout.split()) & support.api().functions.keys()
        kept = gen("generate", "-o", "cut", "--used-by", "src", "--json")["symbols"]
        # The pair does not provide for an unknown <header>. If it must, the compiler says so.
        assert imports <= set(kept) or "lib/far.h" in program.files, story
    print(dict(tally))
    assert min(tally["fails"], tally["passed"], tally["passed by a guard"]) >= len(seeds) // 20
