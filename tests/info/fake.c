/* NVRTC, nvJitLink and NVML in one file. FAKE_* variables say what each answers. */
#include "cuload_nvjitlink.h"
#include "cuload_nvml.h"
#include "cuload_nvrtc.h"

#include <stdio.h>

static int setting(const char *name) {
    const char *value = getenv(name);
    return value ? (int)strtol(value, NULL, 10) : 0;
}

static void split_version(const char *name, int *major, int *minor) {
    *major = setting(name) / 1000;
    *minor = setting(name) % 1000 / 10;
}

nvrtcResult nvrtcVersion(int *major, int *minor) {
    split_version("FAKE_NVRTC", major, minor);
    return NVRTC_SUCCESS;
}

nvJitLinkResult nvJitLinkVersion(unsigned *major, unsigned *minor) {
    split_version("FAKE_NVJITLINK", (int *)major, (int *)minor);
    return NVJITLINK_SUCCESS;
}

nvJitLinkResult nvJitLinkCreate(nvJitLinkHandle *handle, uint32_t count, const char **options) {
    (void)handle, (void)count, (void)options;
    return NVJITLINK_ERROR_INTERNAL;
}

nvmlReturn_t nvmlInit(void) {
    if (setting("FAKE_NVML_CRASHES")) {
        puts("Last words");
        fflush(stdout);
        abort();
    }
    return (nvmlReturn_t)setting("FAKE_NVML_INIT");
}

nvmlReturn_t nvmlSystemGetNVMLVersion(char *version, unsigned size) {
    const char *known = getenv("FAKE_NVML");
    if (known) snprintf(version, size, "%s", known);
    return known ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}
