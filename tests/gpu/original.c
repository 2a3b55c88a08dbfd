/* The symbols that a binding made for CUDA 10.0 asks for by name, which no plain name reaches any
 * more, and the one function of that release that Linux lacks. */
#include "gpu.h"

#undef cuGraphInstantiate
#undef cuStreamBeginCapture
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#  define cuStreamBeginCapture cuStreamBeginCapture_ptsz
#endif

CUresult cuStreamBeginCapture(CUstream captured);
CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, CUgraphNode *culprit, char *log,
                            size_t log_size);

GPU_SUITE(original);

Test(original, first_versions_capture_and_instantiate) {
    CUdeviceptr words = device_words(0, 1);
    CUgraph graph;
    CUgraphExec executable;
    CUgraphNode culprit;
    char log[256];

    OK(cuStreamBeginCapture(stream));
    OK(launch_affine(stream, words, 5, 4));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&executable, graph, &culprit, log, sizeof log));
    DEVICE_HOLDS(words, 0, 1);
    OK(cuGraphLaunch(executable, NULL));
    DEVICE_HOLDS(words, 4, 5);
}

/* In a suite of its own, because it needs no context. */
Test(luid, is_not_supported_on_linux_and_nothing_is_written) {
    char luid[8] = "kept";
    unsigned mask = 7;
    OK(cuInit(0));
    OK(cuDeviceGet(&device, 0));
    GIVES(CUDA_ERROR_NOT_SUPPORTED, cuDeviceGetLuid(luid, &mask, device));
    cr_assert_str_eq(luid, "kept");
    cr_assert_eq(mask, 7);
}
