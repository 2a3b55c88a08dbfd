/* Stream capture and host functions, as LWJGL's CUDA 10.0 class offers them. */
#include "gpu.h"

GPU_SUITE(capture);

static CUstreamCaptureStatus status_of(CUstream of) {
    CUstreamCaptureStatus status;
    OK(cuStreamIsCapturing(of, &status));
    return status;
}

static void wait_for(CUstream waiter, CUstream other) {
    CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
    OK(cuEventRecord(event, other));
    OK(cuStreamWaitEvent(waiter, event, 0));
}

Test(capture, work_on_two_streams_runs_at_each_launch_and_not_before) {
    unsigned *words = pinned_words(0, 1);
    struct snapshot seen = {.of = words};
    CUstream branch = new_stream();
    CUgraph graph;

    cr_assert_eq(status_of(stream), CU_STREAM_CAPTURE_STATUS_NONE);
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    cr_assert_eq(status_of(stream), CU_STREAM_CAPTURE_STATUS_ACTIVE);
    OK(launch_affine(stream, (CUdeviceptr)words, 2, 0));
    wait_for(branch, stream);
    cr_assert_eq(status_of(branch), CU_STREAM_CAPTURE_STATUS_ACTIVE);
    OK(launch_affine(branch, (CUdeviceptr)words, 1, 1));
    wait_for(stream, branch);
    OK(cuLaunchHostFunc(stream, take_snapshot, &seen));
    OK(cuStreamEndCapture(stream, &graph));
    cr_assert_eq(status_of(stream), CU_STREAM_CAPTURE_STATUS_NONE);

    OK(cuCtxSynchronize());
    HOLDS(words, 0, 1);
    cr_assert_eq(seen.calls, 0);
    run_graph(graph);
    HOLDS(seen.words, 1, 2);
    run_graph(graph);
    HOLDS(seen.words, 3, 4);
    cr_assert_eq(seen.calls, 2);
}

Test(capture, synchronizing_invalidates_it_and_its_work_is_dropped) {
    CUdeviceptr words = device_words(0, 1);
    CUgraph graph = NULL;

    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch_affine(stream, words, 2, 0));
    GIVES(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuStreamSynchronize(stream));
    cr_assert_eq(status_of(stream), CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    GIVES(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, launch_affine(stream, words, 3, 0));
    GIVES(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture(stream, &graph));
    cr_assert_null(graph);

    cr_assert_eq(status_of(stream), CU_STREAM_CAPTURE_STATUS_NONE);
    OK(launch_affine(stream, words, 1, 5));
    OK(cuStreamSynchronize(stream));
    DEVICE_HOLDS(words, 5, 1);
}

static int calls_without_data;

static void CUDA_CB count_call(void *data) {
    if (!data) calls_without_data++;
}

Test(capture, host_functions_run_in_stream_order_with_or_without_data) {
    unsigned *words = pinned_words(0, 1);
    struct snapshot seen = {.of = words};

    close_gate(NULL);
    OK(launch_affine(NULL, (CUdeviceptr)words, 2, 0));
    OK(cuLaunchHostFunc(NULL, take_snapshot, &seen));
    OK(launch_affine(NULL, (CUdeviceptr)words, 1, 1));
    OK(cuLaunchHostFunc(NULL, count_call, NULL));
    open_gate();
    OK(cuStreamSynchronize(NULL));

    HOLDS(seen.words, 0, 2);
    HOLDS(words, 1, 2);
    cr_assert_eq(calls_without_data, 1);
}
