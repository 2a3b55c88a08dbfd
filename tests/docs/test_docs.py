"""The manual's C and its links. Pages about a tool or a binding are tested with it."""

import re

import pytest

from support import BUILD, ROOT, WARNINGS, fenced, real_driver, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NO_DRIVER = {"CULOAD_DRIVER": "/absent/libcuda.so.1"}


@pytest.fixture
def program_of(tmp_path):
    """Builds the C program of a page as `app`."""

    def build(page):
        (source,) = fenced(page, "c")
        flags = [*WARNINGS, f"-I{ROOT}/include", "-o", tmp_path / "app"]
        run("cc", *flags, "-xc", "-", "-xnone", BUILD / "libcuload.a", "-ldl", input=source)
        return tmp_path / "app"

    return build


def test_readme_program_says_why_there_is_no_driver(program_of):
    printed = run(program_of("README.md"), env=NO_DRIVER).stdout
    assert "cannot use /absent/libcuda.so.1" in printed


def test_readme_program_says_why_a_driver_does_not_start(program_of):
    hidden = {"CULOAD_DRIVER": real_driver("595"), "CUDA_VISIBLE_DEVICES": ""}
    printed = run(program_of("README.md"), env=hidden).stdout
    assert re.fullmatch(r"No GPU: (?!unknown).+\n0 GPUs\n", printed)


def test_api_example_names_the_driver_or_says_why_there_is_none(program_of):
    program, driver = program_of("docs/api.md"), real_driver("595")
    assert run(program, env={"CULOAD_DRIVER": driver}).stdout == f"CUDA 13020 in {driver}\n"
    assert run(program, env=NO_DRIVER).stdout.startswith("No driver: cannot use /absent")


def test_checks_example_prints_what_the_page_shows(program_of):
    printed = run(program_of("docs/checks.md"), env={"CULOAD_DRIVER": real_driver("595")}).stdout
    assert [printed] == fenced("docs/checks.md", "text")


def test_variables_show_the_search_and_choose_the_driver(program_of, tmp_path):
    program_of("docs/api.md")
    (commands,) = fenced("docs/driver.md", "sh")
    watch, choose = commands.splitlines()
    assert "libcuda.so.1" in run("sh", "-c", watch, cwd=tmp_path).stderr
    assert "/opt/nvidia/libcuda.so.1" in run("sh", "-c", choose, cwd=tmp_path).stdout


def test_troubleshooting_command_gives_a_problem_and_its_remedy():
    (commands,) = fenced("docs/troubleshooting.md", "sh")
    make, command = commands.splitlines()
    assert make == f"make {command}"
    report = run(BUILD / command.removeprefix("build/"), env=NO_DRIVER, check=False).stdout
    assert re.search(r"(?m)^Problem +.*/absent/libcuda.so.1.*\nRemedy +\w", report)


def test_probing_example_calls_both_versions(tmp_path):
    (source,) = fenced("docs/versions.md", "c")
    run("cc", *WARNINGS, f"-I{ROOT}/include", "-xc", "-c", "-", "-o", tmp_path / "o", input=source)
    called = set(re.findall(r"U (cu[A-Z]\w+)", run("nm", tmp_path / "o").stdout))
    assert called == {"cuEventElapsedTime", "cuEventElapsedTime_v2"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
