/* A program written for NVIDIA's headers, which calls each of the four libraries. */

#include <cuda.h>
#include <nvJitLink.h>
#include <nvml.h>
#include <nvrtc.h>

#include <stdio.h>

static int fail(const char *library, const char *why) {
    fprintf(stderr, "%s: %s\n", library, why ? why : "the call failed");
    return 1;
}

int main(void) {
    int driver = 0, nvrtc = 0, nvrtc_minor = 0;
    unsigned nvjitlink = 0, nvjitlink_minor = 0;
    char nvml[NVML_SYSTEM_NVML_VERSION_BUFFER_SIZE];

    if (cuDriverGetVersion(&driver) != CUDA_SUCCESS || driver == 0)
        return fail("The driver", cuload_last_error());
    if (nvrtcVersion(&nvrtc, &nvrtc_minor) != NVRTC_SUCCESS)
        return fail("NVRTC", cuload_nvrtc_last_error());
    if (nvJitLinkVersion(&nvjitlink, &nvjitlink_minor) != NVJITLINK_SUCCESS)
        return fail("nvJitLink", cuload_nvjitlink_last_error());
    if (nvmlSystemGetNVMLVersion(nvml, sizeof nvml) != NVML_SUCCESS)
        return fail("NVML", cuload_nvml_last_error());

    printf("The pairs of cuload %s load driver %d, NVRTC %d.%d, nvJitLink %u.%u and NVML %s\n",
           CULOAD_VERSION, driver, nvrtc, nvrtc_minor, nvjitlink, nvjitlink_minor, nvml);
    return 0;
}
