"""The program of docs/libraries.md, built by the command beside it."""

import re

from support import ROOT, WARNINGS, fenced, real_library, run


def test_example_compiles_a_kernel_or_says_why_not(tmp_path):
    (source,), (command,) = fenced("docs/libraries.md", "c"), fenced("docs/libraries.md", "sh")
    (tmp_path / "app.c").write_text(source)
    for folder in ["include", "src"]:
        (tmp_path / folder).symlink_to(ROOT / folder)
    run(*command.split(), *WARNINGS, cwd=tmp_path)
    for version in ("11.8.89", "12.9.86", "13.5.79"):
        nvrtc = real_library("nvrtc", version)
        printed = run(tmp_path / "app", env={"CULOAD_NVRTC": nvrtc}).stdout
        assert re.fullmatch(rf"\d{{3,}} bytes of PTX from {re.escape(str(nvrtc))}\n", printed)
    failed = run(tmp_path / "app", env={"CULOAD_NVRTC": "/absent"}, check=False)
    assert failed.stdout.startswith("Cannot compile: cannot use /absent: ")
