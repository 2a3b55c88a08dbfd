/* From the facts to a cause and a remedy, a sentence each. */
#include "info.h"

#include <stdlib.h>
#include <string.h>

#define IN_A_CONTAINER "in a container, start it with access to the GPU (docker run --gpus all)"
#ifdef _WIN32
#  define SYSTEM_LOG "the Event Viewer"
#else
#  define SYSTEM_LOG "dmesg"
#endif

static Problem load_problem(const Report *report) {
    const char *named = getenv("CULOAD_DRIVER");
    const char *unset = named && *named ? "Correct or unset CULOAD_DRIVER." : NULL;
    const char *cause = text("The loader %s.", report->load_error);
    if (report->load_status == CUDA_ERROR_STUB_LIBRARY)
        return (Problem){
            "stub", cause,
            unset ? unset
                  : "The stub is only for linking: install NVIDIA's driver or, " IN_A_CONTAINER
                    "."};
    if (report->load_status != CUDA_ERROR_NO_DEVICE)
        return (Problem){"unusable_driver", cause,
                         unset ? unset
                               : "Reinstall NVIDIA's driver for this program's architecture and C "
                                 "library or, " IN_A_CONTAINER "."};
    if (report->kernel_module)
        return (Problem){"no_driver",
                         text("Kernel module %s is loaded, but no CUDA driver library was found.",
                              report->kernel_module),
                         text("Install libcuda %s, or name it in CULOAD_DRIVER, or, " IN_A_CONTAINER
                              ".",
                              report->kernel_module)};
    return (Problem){"no_driver", "No CUDA driver was found.",
                     "Install NVIDIA's driver or, " IN_A_CONTAINER "."};
}

static const char *both_versions(const Report *report) {
    const Library *driver = &report->driver;
    return text("%s (%s%sCUDA %s) and the kernel module (%s)", driver->path,
                driver->release ? driver->release : "", driver->release ? ", " : "",
                version_text(report->version),
                report->kernel_module ? report->kernel_module : "version unknown");
}

static const char *use_matching_library(const Report *report, const char *otherwise) {
    const char *named = getenv("CULOAD_DRIVER");
    EACH (Library, other, report->others)
        if (other->release && report->kernel_module &&
            strcmp(other->release, report->kernel_module) == 0)
            return text("Use %s, which matches the kernel module: %s.", other->path,
                        named && *named ? "unset CULOAD_DRIVER"
                                        : "put its folder first in LD_LIBRARY_PATH");
    return otherwise;
}

static bool devices_hidden(const Report *report) {
    const char *visible = report->visible_devices;
    if (!visible) return false;
    if (*visible == 0 || *visible == '-') return true;
    /* A list that starts with device 0 shows it, unless the driver refuses the whole list. */
    bool shows_first = *visible == '0' && (visible[1] == 0 || visible[1] == ',');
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
                         "Check with nvidia-smi and " SYSTEM_LOG
                         " that this driver supports the GPU and "
                         "that the GPU responds."};
    if (report->kernel_module)
        return (Problem){"no_device", "The kernel module is loaded, but /dev shows no GPU.",
                         "Run nvidia-modprobe -u -c 0 or, " IN_A_CONTAINER "."};
    return (Problem){"no_device", "There is no NVIDIA GPU, or its kernel module is not loaded.",
                     "If the machine has one, load the module (modprobe nvidia) or, " IN_A_CONTAINER
                     "."};
}

static Problem init_problem(const Report *report) {
    CUresult status = report->init_status;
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
        return (Problem){"no_permission",
                         text("This user may not read and write %s.", report->denied_file),
                         "Join the group that owns the file (often video) or, " IN_A_CONTAINER "."};
    if (status == CUDA_SUCCESS || status == CUDA_ERROR_NO_DEVICE ||
        (status == CUDA_ERROR_INVALID_DEVICE && report->visible_devices))
        return device_problem(report);
    return (Problem){
        "init_failed", text("The driver fails to start, with %s.", status_text(status)),
        status == CUDA_ERROR_SYSTEM_NOT_READY
            ? "Start nvidia-fabricmanager, in the same version as the driver."
            : "Look for NVIDIA's errors in " SYSTEM_LOG ", then reload the driver or reboot."};
}

Problem diagnose(const Report *report) {
    if (report->load_status != CUDA_SUCCESS) return load_problem(report);
    if (report->init_status != CUDA_SUCCESS || report->devices.count == 0)
        return init_problem(report);
    EACH (Device, device, report->devices)
        if (device->status != CUDA_SUCCESS)
            return (Problem){
                "device_failed",
                text("Device %d answers with %s.", (int)(device - report->devices.items),
                     status_text(device->status)),
                "Look for NVIDIA's errors in " SYSTEM_LOG ", or leave the device out of "
                "CUDA_VISIBLE_DEVICES."};
    if (report->version < report->required)
        return (Problem){"driver_too_old",
                         text("The driver supports CUDA %s, and %s is required.",
                              version_text(report->version), version_text(report->required)),
                         "Upgrade NVIDIA's driver."};
    return (Problem){0};
}
