/* The same calls on the default stream, and the different results that the two modes must give. */
#include "gpu.h"
#include <pthread.h>

GPU_SUITE(modes);

static CUdeviceptr words;
static unsigned seen[WORDS];

/* Returns its first failure, because only the test's own thread may assert. */
static void *add_one_and_read(void *result) {
    CUresult code = cuCtxSetCurrent(context);
    if (!code) code = launch_affine(NULL, words, 1, 1);
    if (!code) code = cuMemcpyDtoH(seen, words, BYTES);
    *(CUresult *)result = code;
    return NULL;
}

/* This thread queues a doubling behind the gate. Only then does a second thread add one. */
static pthread_t start_both_threads(CUresult *result) {
    pthread_t second;
    words = device_words(0, 1);
    close_gate(NULL);
    OK(launch_affine(NULL, words, 2, 0));
    cr_assert_eq(pthread_create(&second, NULL, add_one_and_read, result), 0);
    return second;
}

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM

Test(modes, second_thread_overtakes_the_first) {
    CUresult result;
    pthread_join(start_both_threads(&result), NULL);
    OK(result);
    GIVES(CUDA_ERROR_NOT_READY, cuStreamQuery(NULL));
    HOLDS(seen, 1, 1);
    open_gate();
    DEVICE_HOLDS(words, 2, 2);
}

Test(modes, default_stream_can_be_captured) {
    CUgraph graph;
    words = device_words(0, 1);
    OK(cuStreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch_affine(NULL, words, 2, 1));
    OK(cuStreamEndCapture(NULL, &graph));
    DEVICE_HOLDS(words, 0, 1);
    run_graph(graph);
    DEVICE_HOLDS(words, 1, 2);
}

#else

Test(modes, second_thread_waits_for_the_first) {
    CUresult result;
    pthread_t second = start_both_threads(&result);
    let_others_run();
    open_gate();
    pthread_join(second, NULL);
    OK(result);
    HOLDS(seen, 1, 2);
    DEVICE_HOLDS(words, 1, 2);
}

Test(modes, default_stream_cannot_be_captured) {
    words = device_words(0, 1);
    GIVES(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
          cuStreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch_affine(NULL, words, 2, 1));
    DEVICE_HOLDS(words, 1, 2);
}

#endif
