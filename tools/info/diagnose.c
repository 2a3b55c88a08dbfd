/* From the facts to a cause and a remedy, a sentence each. */
#include "info.h"

#include <stdlib.h>
#include <string.h>

/* The words of a remedy that depend on the kind of machine. */
typedef struct {
    const char *driver;    /* what to install */
    const char *container; /* how a container gets the GPU */
    const char *log;       /* where the driver reports its errors */
    const char *no_gpu;    /* what to do when the system shows no GPU */
} Advice;

static const Advice advice_for[] = {
    [ON_LINUX] = {"NVIDIA's driver", "docker run --gpus all", "dmesg",
                  "If the machine has one, load the module (modprobe nvidia)"},
    [ON_WSL] = {"NVIDIA's Windows driver on the host, and no Linux driver inside WSL,",
                "docker run --gpus all", "Windows' Event Viewer",
                "Install NVIDIA's Windows driver on the host and use WSL 2 (wsl --update)"},
    [ON_JETSON] = {"JetPack's driver (nvidia-l4t-cuda)", "docker run --runtime=nvidia", "dmesg",
                   "Look for the GPU's errors in dmesg"},
    [ON_WINDOWS] = {"NVIDIA's driver", NULL, "the Event Viewer", NULL},
};

static const Advice *advice(const Report *report) {
    return &advice_for[report->platform];
}

static const char *or_in_a_container(const Report *report, const char *remedy) {
    const char *command = advice(report)->container;
    if (!command) return text("%s.", remedy);
    return text("%s or, in a container, start it with access to the GPU (%s).", remedy, command);
}

static const char *install(const Report *report, const char *verb) {
    return or_in_a_container(report, text("%s %s", verb, advice(report)->driver));
}

static bool driver_is_named(void) {
    const char *named = getenv("CULOAD_DRIVER");
    return named && *named;
}

static Problem limit_problem(const Report *report, const char *failure) {
    return (Problem){"memory_limit",
                     text("%s This process is limited by %s.", failure, report->memory_limit),
                     "Lift the limit, since the driver reserves far more address space than it "
                     "uses. A cgroup can cap the memory itself."};
}

/* The words of the system's loader, in the C locale, when a mapping or an allocation fails. */
static bool ran_out_of_memory(const char *error) {
    return strstr(error, "failed to map") || strstr(error, "cannot map") ||
           strstr(error, "allocate");
}

static Problem load_problem(const Report *report) {
    const char *mend_setting = driver_is_named() ? "Correct or unset CULOAD_DRIVER." : NULL;
    const char *cause = text("The loader %s.", report->load_error);
    if (report->load_status == CUDA_ERROR_STUB_LIBRARY)
        return (Problem){"stub", cause,
                         mend_setting ? mend_setting
                                      : install(report, "The stub is only for linking: install")};
    if (report->load_status != CUDA_ERROR_NO_DEVICE) {
        if (report->memory_limit && ran_out_of_memory(report->load_error))
            return limit_problem(report, cause);
        return (Problem){"unusable_driver", cause,
                         mend_setting
                             ? mend_setting
                             : install(report, "For this program's architecture and C library, "
                                               "reinstall")};
    }
    if (report->platform == ON_LINUX && report->kernel_module)
        return (Problem){"no_driver",
                         text("Kernel module %s is loaded, but no CUDA driver library was found.",
                              report->kernel_module),
                         or_in_a_container(report, text("Install libcuda %s, or name it in "
                                                        "CULOAD_DRIVER,",
                                                        report->kernel_module))};
    return (Problem){"no_driver", "No CUDA driver was found.", install(report, "Install")};
}

static const char *both_versions(const Report *report) {
    const Library *driver = &report->driver;
    return text("%s (%s%sCUDA %s) and the kernel module (%s)", driver->path,
                driver->release ? driver->release : "", driver->release ? ", " : "",
                version_text(report->version),
                report->kernel_module ? report->kernel_module : "version unknown");
}

static const char *how_to_prefer(void) {
    return driver_is_named() ? "unset CULOAD_DRIVER" : "put its folder first in LD_LIBRARY_PATH";
}

static const char *use_matching_library(const Report *report, const char *otherwise) {
    EACH (Library, other, report->others)
        if (same(other->release, report->kernel_module))
            return text("Use %s, which matches the kernel module: %s.", other->path,
                        how_to_prefer());
    return otherwise;
}

/* Only the library that Windows puts into WSL can reach the GPU. NULL if it is in use or absent. */
static const char *shadowed_wsl_library(const Report *report) {
    static const char folder[] = "/usr/lib/wsl/";
    if (report->platform != ON_WSL || strstr(report->driver.path, folder)) return NULL;
    EACH (Library, other, report->others)
        if (strstr(other->path, folder)) return other->path;
    return NULL;
}

static bool devices_hidden(const Report *report) {
    const char *visible = report->visible_devices;
    if (!visible) return false;
    if (*visible == '\0' || *visible == '-') return true;
    /* A list that starts with device 0 shows it, unless the driver refuses the whole list. */
    bool shows_first = *visible == '0' && (visible[1] == '\0' || visible[1] == ',');
    return report->may_have_gpu &&
           (!shows_first || report->init_status == CUDA_ERROR_INVALID_DEVICE);
}

static Problem device_problem(const Report *report) {
    if (devices_hidden(report))
        return (Problem){"devices_hidden",
                         text("CUDA_VISIBLE_DEVICES is \"%s\", which hides every device.",
                              report->visible_devices),
                         "Unset CUDA_VISIBLE_DEVICES, or list devices that exist, each once."};
    if (report->may_have_gpu)
        return (Problem){"no_device", "The driver finds no GPU that it can use.",
                         text("Check with nvidia-smi and %s that this driver supports the GPU and "
                              "that the GPU responds.",
                              advice(report)->log)};
    if (report->platform == ON_LINUX && report->kernel_module)
        return (Problem){"no_device", "The kernel module is loaded, but /dev shows no GPU.",
                         or_in_a_container(report, "Run nvidia-modprobe -u -c 0")};
    return (Problem){"no_device", "There is no NVIDIA GPU, or its kernel module is not loaded.",
                     or_in_a_container(report, advice(report)->no_gpu)};
}

static bool limit_explains(const Report *report, CUresult status) {
    return report->memory_limit &&
           (status == CUDA_ERROR_OUT_OF_MEMORY || status == CUDA_ERROR_OPERATING_SYSTEM);
}

static Problem init_problem(const Report *report) {
    CUresult status = report->init_status;
    const char *wsl_library = shadowed_wsl_library(report);
    if (wsl_library)
        return (Problem){
            "driver_mismatch",
            text("%s is a Linux driver, which cannot reach the GPU from WSL.", report->driver.path),
            text("Use %s, from the Windows driver: remove the Linux driver, or %s.", wsl_library,
                 how_to_prefer())};
    if (status == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)
        return (Problem){"driver_mismatch", text("%s do not match.", both_versions(report)),
                         use_matching_library(report,
                                              "Reboot if the driver was just upgraded; otherwise "
                                              "install the libcuda that matches the kernel module, "
                                              "and take any other off the library path.")};
    if (status == CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE)
        return (Problem){"compat_unsupported",
                         text("%s differ, and this GPU does not support forward compatibility.",
                              both_versions(report)),
                         use_matching_library(report, "Take the cuda-compat folder off the library "
                                                      "path, or upgrade the machine's driver.")};
    if (report->denied_file)
        return (Problem){
            "no_permission", text("This user may not read and write %s.", report->denied_file),
            or_in_a_container(report, "Join the group that owns the file (often video)")};
    if (status == CUDA_SUCCESS || status == CUDA_ERROR_NO_DEVICE ||
        (status == CUDA_ERROR_INVALID_DEVICE && report->visible_devices))
        return device_problem(report);

    const char *cause = text("The driver fails to start, with %s.", status_text(status));
    if (limit_explains(report, status)) return limit_problem(report, cause);
    if (status == CUDA_ERROR_SYSTEM_NOT_READY)
        return (Problem){"init_failed", cause,
                         "Start nvidia-fabricmanager, in the same version as the driver."};
    return (Problem){"init_failed", cause,
                     text("Look for NVIDIA's errors in %s, then reload the driver or reboot.",
                          advice(report)->log)};
}

static Problem ptx_problem(const Report *report) {
    const Ptx *ptx = &report->ptx;
    const char *cause =
        text(ptx->had_context ? "PTX does not load: the driver answers with %s."
                              : "Device 0 gives no context to try PTX in: it answers with %s.",
             status_text(ptx->status));
    if (limit_explains(report, ptx->status)) return limit_problem(report, cause);
    if (!ptx->had_context)
        return (Problem){"device_failed", cause,
                         "Check with nvidia-smi whether other processes hold the device or all of "
                         "its memory."};
    if (ptx->disabled_by) return (Problem){"no_ptx", cause, text("Unset %s.", ptx->disabled_by)};
    if (report->platform != ON_LINUX)
        return (Problem){"no_ptx", cause, install(report, "Reinstall")};
    return (Problem){"no_ptx", cause,
                     text("Put " PTX_COMPILER " and the driver's other compilers, all of the same "
                          "release, beside %s.",
                          library_text(&report->driver))};
}

Problem diagnose(const Report *report) {
    if (report->load_status != CUDA_SUCCESS) return load_problem(report);
    if (report->init_status != CUDA_SUCCESS || report->devices.count == 0)
        return init_problem(report);
    EACH (Device, device, report->devices)
        if (device->status != CUDA_SUCCESS)
            return (Problem){"device_failed",
                             text("Device %d answers with %s.",
                                  (int)(device - report->devices.items),
                                  status_text(device->status)),
                             text("Look for NVIDIA's errors in %s, or leave the device out of "
                                  "CUDA_VISIBLE_DEVICES.",
                                  advice(report)->log)};
    if (report->ptx.status != CUDA_SUCCESS) return ptx_problem(report);
    if (report->version < report->required)
        return (Problem){"driver_too_old",
                         text("The driver supports CUDA %s, and %s is required.",
                              version_text(report->version), version_text(report->required)),
                         report->platform == ON_WSL ? "Upgrade NVIDIA's Windows driver on the host."
                                                    : text("Upgrade %s.", advice(report)->driver)};
    return (Problem){0};
}
