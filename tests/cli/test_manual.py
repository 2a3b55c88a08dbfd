"""What the pages on cuload-gen, the spec and integrating show is what happens."""

import json
import re
import sys
from textwrap import dedent

import support
from cuload_gen import project, spec
from support import ROOT, SPEC, WARNINGS, fenced, run


def test_each_command_prints_what_the_manual_shows(gen, write):
    (source,) = fenced("docs/cuload-gen.md", "c")
    write("app.c", source)
    for block in fenced("docs/cuload-gen.md", "console"):
        command, printed = block.split("\n", 1)
        assert gen(*command.split()[2:]).out == printed
    run("cc", *WARNINGS, "-Ivendor", "app.c", "vendor/cuload.c", "-ldl")


def test_the_build_snippets_are_those_of_the_consumer_project():
    for language, name in (("cmake", "CMakeLists.txt"), ("make", "Makefile")):
        text = re.sub(r"(?m)^ +", "", (ROOT / "tests/packages/consumer" / name).read_text())
        for block in fenced("docs/integrating.md", language):
            assert dedent(block) in text


def test_the_examples_of_the_format_are_from_the_spec():
    for block in fenced("docs/spec.md", "json"):
        assert block in SPEC.read_text()
    (program,) = fenced("docs/spec.md", "python")
    printed = run(sys.executable, "-c", program, cwd=ROOT).stdout.splitlines()
    assert len(printed) == len(support.api().names)
    assert "cuMemcpyHtoD cuMemcpyHtoD_v2_ptds 3" in printed


def test_the_format_is_described_key_by_key():
    keys = set()
    for name in project.READY:
        text = (project.SPECS / f"{name}.json").read_text()
        json.loads(text, object_hook=keys.update)
        keys -= {*support.api(name).types, *support.api(name).constants}
    page = (ROOT / "docs/spec.md").read_text()
    assert {k for k in keys if re.fullmatch("[a-z_]+", k) and f"`{k}`" not in page} == set()
    assert f"**format {spec.FORMAT}**" in page
