"""cuload.nvrtc and cuload.nvjitlink, on NVIDIA's newest libraries. A process can load only one
release, so test_compilers.py runs these tests in one of their own."""

import gc
import importlib
import pickle
import sys
import threading
import weakref

import pytest

from python.binding import Runs, cu
from support import REAL, real_library

SOURCE = 'extern "C" __global__ void twice(float *x) { x[threadIdx.x] *= 2; }'


def loaded(name):
    module = importlib.import_module(f"cuload.{name}")
    module.load(real_library(name, REAL[name][-1]))
    return module


@pytest.fixture
def nvrtc():
    return loaded("nvrtc")


@pytest.fixture
def nvjitlink():
    return loaded("nvjitlink")


@pytest.fixture
def program(nvrtc):
    with nvrtc.nvrtcCreateProgram(SOURCE, "twice.cu") as made:
        yield made


@pytest.mark.usefixtures("nvrtc", "nvjitlink")
def test_the_example_of_the_manual():
    from cuload import nvjitlink, nvrtc

    source = 'extern "C" __global__ void twice(float *x) { x[threadIdx.x] *= 2; }'
    with nvrtc.nvrtcCreateProgram(source, "twice.cu") as program:
        nvrtc.nvrtcCompileProgram(program, ["-arch=compute_80"])
        ptx = nvrtc.nvrtcGetPTX(program)

    with nvjitlink.nvJitLinkCreate(["-arch=sm_80"]) as link:
        nvjitlink.nvJitLinkAddData(link, nvjitlink.NVJITLINK_INPUT_PTX, ptx, "twice.ptx")
        nvjitlink.nvJitLinkComplete(link)
        cubin = nvjitlink.nvJitLinkGetLinkedCubin(link)
    assert ".entry twice" in ptx and "\0" not in ptx and cubin.startswith(b"\x7fELF")


def test_headers_and_name_expressions(nvrtc):
    source = '#include "a.h"\ntemplate <class T> __global__ void k(T *x) { *x = A; } // \xe9'
    with nvrtc.nvrtcCreateProgram(source, None, ["#define A 7"], [b"a.h"]) as program:
        nvrtc.nvrtcAddNameExpression(program, "k<int>")
        nvrtc.nvrtcCompileProgram(program, ("-arch=sm_80",))
        assert nvrtc.nvrtcGetLoweredName(program, "k<int>") == "_Z1kIiEvPT_"
        assert len(nvrtc.nvrtcGetCUBIN(program)) == nvrtc.nvrtcGetCUBINSize(program) > 0


def test_a_byte_order_mark_changes_nothing(nvrtc, nvjitlink, tmp_path, monkeypatch):
    mark = "\ufeff"
    with nvrtc.nvrtcCreateProgram(mark + '#include "a"', None, [mark + SOURCE], ["a"]) as program:
        nvrtc.nvrtcCompileProgram(program, ["-arch=compute_80"])
        ptx = nvrtc.nvrtcGetPTX(program)
    with nvjitlink.nvJitLinkCreate(["-arch=sm_80"]) as link:
        nvjitlink.nvJitLinkAddData(link, nvjitlink.NVJITLINK_INPUT_PTX, mark + ptx, "a")
        nvjitlink.nvJitLinkComplete(link)
        assert b"twice" in nvjitlink.nvJitLinkGetLinkedCubin(link)
    file = tmp_path / "a.ptx"
    file.write_text(ptx, "utf-8-sig")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    for kind in (nvjitlink.NVJITLINK_INPUT_PTX, nvjitlink.NVJITLINK_INPUT_ANY):
        with nvjitlink.nvJitLinkCreate(["-arch=sm_80"]) as link:
            nvjitlink.nvJitLinkAddFile(link, kind, file)
            assert [*tmp_path.iterdir()] == [file]
            nvjitlink.nvJitLinkComplete(link)
            assert b"twice" in nvjitlink.nvJitLinkGetLinkedCubin(link)


def test_a_nul_is_refused_inside_ptx_only(nvrtc, nvjitlink, program, tmp_path):
    nvrtc.nvrtcCompileProgram(program, ["-arch=compute_80"])
    ptx = nvrtc.nvrtcGetPTX(program).replace(".visible", "\0.visible")
    nvrtc.nvrtcCompileProgram(program, ["-arch=compute_80", "-dlto"])
    with nvjitlink.nvJitLinkCreate(["-arch=sm_80", "-lto"]) as link:
        with pytest.raises(ValueError, match="data: this PTX has a NUL"):
            nvjitlink.nvJitLinkAddData(link, nvjitlink.NVJITLINK_INPUT_PTX, ptx, "a")
        (tmp_path / "a.ptx").write_text(ptx)
        with pytest.raises(ValueError, match="fileName: this PTX has a NUL"):
            nvjitlink.nvJitLinkAddFile(link, nvjitlink.NVJITLINK_INPUT_PTX, tmp_path / "a.ptx")
        binary = nvrtc.nvrtcGetLTOIR(program)
        nvjitlink.nvJitLinkAddData(link, nvjitlink.NVJITLINK_INPUT_LTOIR, binary, "b")


def test_wrong_arguments_are_named(nvrtc, nvjitlink, program):
    with pytest.raises(TypeError, match="options: expected a sequence, not str"):
        nvrtc.nvrtcCompileProgram(program, "-G")
    with pytest.raises(TypeError, match="options: element 1: expected str"):
        nvrtc.nvrtcCompileProgram(program, ["-G", None])
    with pytest.raises(ValueError, match="src: embedded null"):
        nvrtc.nvrtcCreateProgram("a\0b")
    with pytest.raises(ValueError, match="includeNames: has 0 elements, but needs 1"):
        nvrtc.nvrtcCreateProgram("", None, ["a"], [])
    with pytest.raises(nvrtc.NvrtcError, match="includeNames"):
        nvrtc.nvrtcCreateProgram("", None, ["a"])
    with pytest.raises(TypeError, match="expected nvJitLinkHandle, not nvrtcProgram"):
        nvjitlink.nvJitLinkComplete(program)
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(program)


def test_a_cubin_that_is_cut_short_does_not_reach_the_linker(nvrtc, nvjitlink, program):
    nvrtc.nvrtcCompileProgram(program, ["-arch=sm_80", "-rdc=true"])
    cubin = nvrtc.nvrtcGetCUBIN(program)
    with nvjitlink.nvJitLinkCreate(["-arch=sm_80"]) as link, pytest.raises(ValueError, match="cut"):
        nvjitlink.nvJitLinkAddData(link, nvjitlink.NVJITLINK_INPUT_CUBIN, cubin[:-200], "a")


def test_a_failure_keeps_its_log_in_another_process(nvrtc):
    with nvrtc.nvrtcCreateProgram("?") as bad, pytest.raises(cu.LibraryError) as caught:
        nvrtc.nvrtcCompileProgram(bad)
    again = pickle.loads(pickle.dumps(caught.value))
    assert (again.code, again.log) == (nvrtc.NVRTC_ERROR_COMPILATION, caught.value.log)
    assert "error" in again.log


def test_a_linker_that_failed_to_start_is_not_handed_out(nvjitlink):
    with pytest.raises(nvjitlink.NvJitLinkError) as caught:
        nvjitlink.nvJitLinkCreate(["-nothing"])
    assert not caught.value.outputs[0]


def test_a_destroyed_program_is_refused(nvrtc, program):
    nvrtc.nvrtcDestroyProgram(nvrtc.nvrtcProgram(int(program)))
    for call in (nvrtc.nvrtcGetPTX, nvrtc.nvrtcCompileProgram, nvrtc.nvrtcDestroyProgram):
        with pytest.raises(ValueError, match="nvrtcProgram has been destroyed"):
            call(program)


def test_other_threads_run_during_a_compile_and_wait_for_its_program(nvrtc, program):
    inside, go, got = threading.Event(), threading.Event(), []
    nvrtc.nvrtcSetFlowCallback(program, lambda *_: inside.set() or not go.wait(9))
    compiler = threading.Thread(target=nvrtc.nvrtcCompileProgram, args=(program,))
    reader = threading.Thread(target=lambda: got.append(nvrtc.nvrtcGetPTX(program)))
    compiler.start()
    assert inside.wait(9)
    reader.start()
    with pytest.raises(RuntimeError, match="another thread is using this"):
        nvrtc.nvrtcDestroyProgram(program)
    go.set()
    compiler.join()
    reader.join()
    assert ".entry twice" in got[0]


def test_a_flow_callback_lives_until_it_is_replaced_or_its_program_ends(nvrtc, program):
    first, second = Runs(), Runs()
    nvrtc.nvrtcSetFlowCallback(program, list.append, first)
    nvrtc.nvrtcSetFlowCallback(program, list.append, second)
    nvrtc.nvrtcCompileProgram(program)
    assert not first and set(second) == {0}
    first, second = weakref.ref(first), weakref.ref(second)
    gc.collect()
    assert first() is None and second() is not None
    nvrtc.nvrtcDestroyProgram(program)
    assert second() is None


def test_one_true_answer_cancels_that_compile_only(nvrtc, program):
    answers = ["stop"]
    nvrtc.nvrtcSetFlowCallback(program, lambda *_: answers and answers.pop())
    with pytest.raises(nvrtc.NvrtcError, match="CANCELLED"):
        nvrtc.nvrtcCompileProgram(program)
    nvrtc.nvrtcCompileProgram(program)
    assert ".entry twice" in nvrtc.nvrtcGetPTX(program)


def test_a_callback_that_raises_or_calls_back_cancels(nvrtc, program, monkeypatch):
    seen = []
    monkeypatch.setattr(sys, "unraisablehook", lambda what: seen.append(str(what.exc_value)))
    nvrtc.nvrtcSetFlowCallback(program, lambda *_: nvrtc.nvrtcGetPTX(program))
    with pytest.raises(nvrtc.NvrtcError, match="CANCELLED"):
        nvrtc.nvrtcCompileProgram(program)
    assert seen == ["nvrtcGetPTX: cannot be called from a callback"]


def test_a_reason_that_is_an_output_becomes_the_log(nvrtc, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(nvrtc.NvrtcError) as caught:
        nvrtc.nvrtcInstallBundledHeaders(tmp_path / "file/below", 0)
    assert str(tmp_path) in caught.value.log
