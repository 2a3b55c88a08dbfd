"""Lays fakes out as NVIDIA's installers, conda and pip lay out the real libraries."""

from dataclasses import dataclass
from pathlib import Path

from targets import WINDOWS, WINE, Target, windows_path

BANNERS = {"nvrtc": "the stub version of nvrtc", "nvml": "libnvidia-ml.so is a stub library"}


def soname(name, release, windows=False):
    """`release` is such as "12.9"."""
    major = release.partition(".")[0]
    if windows:
        stem = {"nvrtc": "nvrtc64", "nvjitlink": "nvJitLink"}[name]
        return f"{stem}_{'112' if major == '11' else f'{major}0'}_0.dll"
    stem = {"nvrtc": "libnvrtc", "nvjitlink": "libnvJitLink"}[name]
    return f"{stem}.so.{'11.2' if major == '11' else major}"


def number(release):
    major, minor = map(int, release.split(".")[:2])
    return major * 1000 + minor * 10


@dataclass
class Machine:
    """A machine that has nothing of NVIDIA's but what a test puts under `root`."""

    target: Target
    root: Path

    def fake(self, path, *, called=None, release="", builtins="", banner=""):
        data = self.target.file("any.so").read_bytes()
        texts = {
            "soname": called or Path(path).name,
            "release": release,
            "name-of-the-builtins": builtins,
            "banner-of-a-stub": banner,
        }
        for what, text in texts.items():
            blank = f"a-test-puts-the-{what}-here".encode()
            assert len(str(text)) <= len(blank)
            data = data.replace(blank, str(text).encode().ljust(len(blank), b"\0"))
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        return file

    def plain(self, folder, name, release, *, file=None, banner=""):
        """A library under its soname, with NVRTC's builtins beside it."""
        windows, builtins = self.target is WINDOWS, ""
        if name == "nvrtc":
            for_windows = f"nvrtc-builtins64_{release.replace('.', '')}.dll"
            builtins = for_windows if windows else f"libnvrtc-builtins.so.{release}"
            self.fake(Path(folder, builtins), release="builtins")
        called = soname(name, release, windows)
        texts = {"release": number(release), "builtins": builtins, "banner": banner}
        return self.fake(Path(folder, file or called), called=called, **texts)

    def toolkit(self, folder, name, release):
        """On Linux the soname is a link to a file that has the whole release in its name."""
        called = soname(name, release)
        whole = f"{called.partition('.so.')[0]}.so.{release}.86"
        link = self.plain(folder, name, release, file=whole).with_name(called)
        link.symlink_to(whole)
        return link

    def wheel(self, environment, name, release):
        windows, newer = self.target is WINDOWS, number(release) >= 13000
        packages = Path(environment, "Lib" if windows else "lib/python3.12", "site-packages")
        project = {"nvrtc": "cuda_nvrtc", "nvjitlink": "nvjitlink"}[name]
        suffix = "" if newer else f"_cu{release[:2]}"
        record = self.root / packages / f"nvidia_{project}{suffix}-{release}.86.dist-info"
        record.mkdir(parents=True)
        inside = "lib" if not windows else "bin/x86_64" if newer else "bin"
        return self.plain(
            packages / "nvidia" / ("cu13" if newer else project) / inside, name, release
        )

    def driver(self, release, folder="usr/lib64"):
        return self.fake(Path(folder, "libcuda.so.1"), release=number(release))

    def nvml(self, folder, version="12.575.57.08", banner=""):
        return self.fake(Path(folder, "libnvidia-ml.so.1"), release=version, banner=banner)

    def converse(self, *commands, cwd=None, **settings):
        """A setting that is a Path is taken as under the root."""
        windows = self.target is WINDOWS
        spell = windows_path if windows else str
        env = {
            name: spell(self.root / value) if isinstance(value, Path) else value
            for name, value in settings.items()
        }
        env |= WINE if windows else {"TEST_ROOT": self.root, "TEST_HIDE_DRIVER": 1}
        program = "finder.exe" if windows else "finder"
        return self.target.converse(*commands, program=program, env=env, cwd=cwd)

    def ask(self, *commands, **options):
        answers, printed = self.converse(*commands, **options)
        assert printed == "" or self.target is WINDOWS
        return answers
