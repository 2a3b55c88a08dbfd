/* Where NVRTC, nvJitLink and NVML do not fit the driver or each other. CUDA itself still works. */
#include "info.h"

#include "cuload_nvml.h"

#include <stdlib.h>
#include <string.h>

static const char *titled(const Extra *extra) {
    return text("%s %s", extra->title, version_text(extra->version));
}

/* How to get another release of a library into use. */
static const char *replace(const Extra *extra, const char *wanted) {
    const char *named = getenv(extra->setting);
    if (named && *named) return text("Make %s name %s", extra->setting, wanted);
    return text("Install %s, or name it in %s", wanted, extra->setting);
}

/* The NVML of the kernel module's release, if it lies beside the driver. Otherwise NULL. */
static const char *nvml_beside_driver(const Report *report) {
    const char *driver = report->driver.file, *slash = driver ? strrchr(driver, '/') : NULL;
    if (!slash || !report->kernel_module) return NULL;
    int folder = (int)(slash - driver);
    return describe_library(text("%.*s/libnvidia-ml.so.%s", folder, driver, report->kernel_module))
        .file;
}

/* NVML does not always give the code that is meant for this, so the releases are compared too. */
static void compare_nvml(Report *report) {
    const Extra *nvml = &report->extras[NVML];
    const char *release = nvml->library.release, *module = report->kernel_module;
    bool differ = release && module && !same(release, module);
    if (nvml->init_status == NVML_SUCCESS) return;
    if (nvml->init_status != NVML_ERROR_LIB_RM_VERSION_MISMATCH && !differ) return;

    const char *fitting = differ ? nvml_beside_driver(report) : NULL;
    const char *wanted = text("NVML %s", module ? module : "of the kernel module's release");
    APPEND(report->warnings,
           (Problem){"nvml_mismatch",
                     text("%s and the kernel module (%s) do not match, so NVML does not start.",
                          library_text(&nvml->library), module ? module : "version unknown"),
                     fitting ? text("Name %s, which matches the kernel module, in %s.", fitting,
                                    nvml->setting)
                             : text("%s. If the driver was just upgraded, reboot instead.",
                                    replace(nvml, wanted))});
}

static bool too_new(const Report *report, const Extra *extra) {
    return report->version && extra->version > report->version;
}

static void compare_nvrtc(Report *report) {
    const Extra *nvrtc = &report->extras[NVRTC];
    if (!too_new(report, nvrtc)) return;
    bool cubins_run = CUL_MAJOR(nvrtc->version) == CUL_MAJOR(report->version);
    const char *driver = version_text(report->version);
    const char *cause = text("%s is newer than the driver (CUDA %s), which refuses its PTX%s.",
                             titled(nvrtc), driver, cubins_run ? "" : " and cannot run its cubins");
    const char *remedy =
        text("%s. Or upgrade the driver%s.", replace(nvrtc, text("NVRTC %s or older", driver)),
             cubins_run ? ", or have the program compile to a cubin (-arch=sm_XY)" : "");
    APPEND(report->warnings, (Problem){"nvrtc_too_new", cause, remedy});
}

static void compare_nvjitlink(Report *report) {
    enum { FIRST_NVJITLINK = CUL_RELEASE(12, 0) };
    const Extra *nvrtc = &report->extras[NVRTC], *linker = &report->extras[NVJITLINK];
    if (!nvrtc->version || !linker->version) return;
    bool same_major = CUL_MAJOR(linker->version) == CUL_MAJOR(nvrtc->version);
    if (same_major && linker->version >= nvrtc->version) return;

    /* A linker to match would not exist, or would be too new for the driver as well. */
    bool nvrtc_must_go =
        nvrtc->version < FIRST_NVJITLINK || (too_new(report, nvrtc) && !too_new(report, linker));
    const char *remedy =
        nvrtc_must_go
            ? replace(nvrtc, text("NVRTC %s", version_text(linker->version)))
            : replace(linker, text("nvJitLink %s or a later %d", version_text(nvrtc->version),
                                   CUL_MAJOR(nvrtc->version)));
    const char *cause =
        linker->version < nvrtc->version
            ? text("%s is older than %s, and may refuse its PTX and LTO-IR.", titled(linker),
                   titled(nvrtc))
            : text("%s is of another major version than %s, and may refuse its LTO-IR.",
                   titled(linker), titled(nvrtc));
    APPEND(report->warnings, (Problem){same_major ? "nvjitlink_too_old" : "nvjitlink_other_major",
                                       cause, text("%s.", remedy)});
}

void find_mismatches(Report *report) {
    compare_nvrtc(report);
    compare_nvjitlink(report);
    compare_nvml(report);
}
