/* What the memory spaces of Kokkos ask of the driver. */
#define CUDA_ENABLE_DEPRECATED
#include "gpu.h"

GPU_SUITE(spaces);

enum space { HOST, PINNED, DEVICE, SPACES };
enum way { WITHOUT_STREAM, ON_DEFAULT_STREAM, ON_OWN_STREAM, WAYS };

/* Host memory is the caller's. */
static CUdeviceptr words_in(enum space space, unsigned *host, unsigned first, unsigned step) {
    if (space == DEVICE) return device_words(first, step);
    if (space == PINNED) return (CUdeviceptr)pinned_words(first, step);
    fill(host, first, step);
    return (CUdeviceptr)host;
}

static void expect_copy(enum space to, enum space from, enum way way) {
    unsigned host[2][WORDS];
    /* The digits of a wrong word name the copy that failed. */
    unsigned first = 1000 + 100 * to + 10 * from + way;
    CUdeviceptr source = words_in(from, host[0], first, 1), target = words_in(to, host[1], 0, 0);
    CUstream on = way == ON_OWN_STREAM ? stream : NULL;
    if (way == WITHOUT_STREAM)
        OK(cuMemcpy(target, source, BYTES));
    else
        OK(cuMemcpyAsync(target, source, BYTES, on));
    OK(cuStreamSynchronize(on));
    HOLDS(to == DEVICE ? read_back(target) : (const unsigned *)target, first, 1);
}

Test(spaces, each_pair_copies_with_and_without_a_stream) {
    for (enum space to = HOST; to < SPACES; to++)
        for (enum space from = HOST; from < SPACES; from++)
            for (enum way way = WITHOUT_STREAM; way < WAYS; way++)
                expect_copy(to, from, way);
}

Test(spaces, stream_fence_waits_for_one_stream_and_device_fence_for_all) {
    unsigned *ours = pinned_words(0, 1), *theirs = pinned_words(0, 1);
    CUstream other = new_stream();
    close_gate(other);
    delay(stream, 50);
    OK(launch_affine(stream, (CUdeviceptr)ours, 2, 1));
    OK(launch_affine(other, (CUdeviceptr)theirs, 3, 2));

    OK(cuStreamSynchronize(stream));
    HOLDS(ours, 1, 2);
    HOLDS(theirs, 0, 1);

    open_gate();
    OK(cuCtxSynchronize());
    HOLDS(theirs, 2, 3);

    delay(other, 50);
    OK(launch_affine(other, (CUdeviceptr)theirs, 2, 0));
    OK(cuCtxSynchronize());
    HOLDS(theirs, 4, 6);
}

Test(spaces, device_properties_agree_with_attributes_and_with_compiled_code) {
    CUdevprop properties;
    OK(cuDeviceGetProperties(&properties, device));
    cr_assert_eq(properties.SIMDWidth, 32);
    cr_assert_eq(properties.maxThreadsDim[2], attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z));
    cr_assert_eq(properties.maxGridSize[1], attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y));
    cr_assert_eq(properties.textureAlign, attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT));
    cr_assert_eq(attribute(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING), 1);

    int major = 0, minor = 0, compiled_for = 0, version = 0;
    OK(cuDeviceComputeCapability(&major, &minor, device));
    cr_assert_eq(major, attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
    OK(cuFuncGetAttribute(&compiled_for, CU_FUNC_ATTRIBUTE_BINARY_VERSION, affine));
    cr_assert_eq(compiled_for, 10 * major + minor);
    OK(cuDriverGetVersion(&version));
    cr_assert_eq(version, cuload_driver_version());
}
