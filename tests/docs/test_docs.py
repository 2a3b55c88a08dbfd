"""The manual's code and links. Pages about a tool or a binding are tested with it."""

import re

import pytest

from support import BUILD, ROOT, WARNINGS, fenced, real_driver, real_library, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def readme_program(tmp_path):
    (source,) = fenced("README.md", "c")
    flags = [*WARNINGS, f"-I{ROOT}/include", "-o", tmp_path / "app"]
    run("cc", *flags, "-xc", "-", "-xnone", BUILD / "libcuload.a", "-ldl", input=source)
    return tmp_path / "app"


def test_readme_program_says_why_there_is_no_driver(readme_program):
    printed = run(readme_program, env={"CULOAD_DRIVER": "/absent/libcuda.so.1"}).stdout
    assert "cannot use /absent/libcuda.so.1" in printed


def test_readme_program_says_why_a_driver_does_not_start(readme_program):
    hidden = {"CULOAD_DRIVER": real_driver("595"), "CUDA_VISIBLE_DEVICES": ""}
    assert re.fullmatch(r"No GPU: (?!unknown).+\n0 GPUs\n", run(readme_program, env=hidden).stdout)


def test_example_for_cuews_users_compiles_with_each_nvrtc_or_says_why_not(tmp_path):
    (source,) = fenced("docs/integrating.md", "c")
    program, archive = tmp_path / "app", BUILD / "libcuload_nvrtc.a"
    flags = [*WARNINGS, f"-I{ROOT}/include", "-o", program]
    run("cc", *flags, "-xc", "-", "-xnone", archive, "-ldl", input=source)
    for version in ("11.8.89", "12.9.86", "13.5.79"):
        said = run(program, env={"CULOAD_NVRTC": real_library("nvrtc", version)}).stdout
        assert said == f"NVRTC {version[:4]}: NVRTC_SUCCESS\n"
    assert "cannot use /absent" in run(program, env={"CULOAD_NVRTC": "/absent"}).stdout


def test_probing_example_calls_both_versions(tmp_path):
    (source,) = fenced("docs/versions.md", "c")
    run("cc", *WARNINGS, f"-I{ROOT}/include", "-xc", "-c", "-", "-o", tmp_path / "o", input=source)
    called = set(re.findall(r"U (cu[A-Z]\w+)", run("nm", tmp_path / "o").stdout))
    assert called == {"cuEventElapsedTime", "cuEventElapsedTime_v2"}


@pytest.mark.parametrize(
    ("language", "file"), [("c", "src/cuload.c"), ("python", "gen/cuload_gen/emit/entry_points.py")]
)
def test_architecture_quotes_the_source(language, file):
    (excerpt,) = fenced("docs/architecture.md", language)
    assert excerpt in (ROOT / file).read_text()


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
