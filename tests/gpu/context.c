/* What the device context of PETSc asks of the driver. */
#include "gpu.h"

GPU_SUITE(device_context);

Test(device_context, stream_is_busy_until_its_fills_and_copies_are_done) {
    unsigned *halves = pinned_words(0, 0), *wholes = pinned_words(0, 0);
    CUdeviceptr words = device_words(0, 0);
    int least, greatest, priority;
    unsigned flags;
    CUstream urgent;
    OK(cuCtxGetStreamPriorityRange(&least, &greatest));
    OK(cuStreamCreateWithPriority(&urgent, CU_STREAM_NON_BLOCKING, greatest));
    OK(cuStreamGetPriority(urgent, &priority));
    OK(cuStreamGetFlags(urgent, &flags));
    cr_assert(priority == greatest && flags == CU_STREAM_NON_BLOCKING);
    OK(cuStreamQuery(urgent));

    close_gate(urgent);
    OK(cuMemsetD16Async(words, 0xBEEF, BYTES / 2, urgent));
    OK(cuMemcpyDtoHAsync(halves, words, BYTES, urgent));
    OK(cuMemsetD32Async(words, 0xFEEDF00D, WORDS, urgent));
    OK(cuMemcpyDtoHAsync(wholes, words, BYTES, urgent));
    GIVES(CUDA_ERROR_NOT_READY, cuStreamQuery(urgent));
    HOLDS(halves, 0, 0);

    open_gate();
    while (cuStreamQuery(urgent) == CUDA_ERROR_NOT_READY)
        continue;
    HOLDS(halves, 0xBEEFBEEF, 0);
    HOLDS(wholes, 0xFEEDF00D, 0);
}

Test(device_context, one_stream_waits_for_another) {
    CUdeviceptr words = device_words(0, 1);
    CUstream waiter = new_stream();
    CUevent doubled = new_event(CU_EVENT_DISABLE_TIMING);

    close_gate(stream);
    OK(launch_affine(stream, words, 2, 0));
    OK(cuEventRecordWithFlags(doubled, stream, CU_EVENT_RECORD_DEFAULT));
    OK(cuStreamWaitEvent(waiter, doubled, 0));
    OK(launch_affine(waiter, words, 1, 1));
    let_others_run();
    GIVES(CUDA_ERROR_NOT_READY, cuStreamQuery(waiter));

    open_gate();
    OK(cuStreamSynchronize(waiter));
    DEVICE_HOLDS(words, 1, 2);
}

Test(device_context, timer_reads_between_the_kernels_time_and_the_wall_clocks) {
    enum { BUSY = 50 };
    CUevent begin = new_event(CU_EVENT_DEFAULT), end = new_event(CU_EVENT_DEFAULT);
    float elapsed = -1;

    double started = milliseconds_now();
    OK(cuEventRecord(begin, NULL));
    delay(NULL, BUSY);
    OK(cuEventRecord(end, NULL));
    OK(cuEventSynchronize(end));
    double wall = milliseconds_now() - started;

    OK(cuEventElapsedTime(&elapsed, begin, end));
    cr_assert(0.9 * BUSY < elapsed && elapsed < 1.1 * wall, "%f ms of %f", elapsed, wall);
}

static cuuint64_t pool_bytes(CUmemoryPool pool, CUmemPool_attribute which) {
    cuuint64_t bytes = 1;
    OK(cuMemPoolGetAttribute(pool, which, &bytes));
    return bytes;
}

Test(device_context, pool_allocates_in_stream_order_reuses_and_trims) {
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
    CUmemoryPool pool, original, current;
    OK(cuMemPoolCreate(&pool, &properties));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX}));
    OK(cuDeviceGetDefaultMemPool(&original, device));
    OK(cuDeviceSetMemPool(device, pool));
    OK(cuDeviceGetMemPool(&current, device));
    cr_assert(current == pool && original != pool);

    unsigned *words = pinned_words(4, 5);
    CUdeviceptr first, second;
    OK(cuMemAllocFromPoolAsync(&first, BYTES, pool, NULL));
    OK(cuMemcpyHtoDAsync(first, words, BYTES, NULL));
    OK(launch_affine(NULL, first, 2, 1));
    OK(cuMemcpyDtoHAsync(words, first, BYTES, NULL));
    OK(cuMemFreeAsync(first, NULL));
    OK(cuMemAllocAsync(&second, BYTES, NULL));
    OK(cuMemsetD32Async(second, 6, WORDS, NULL));
    cr_assert_eq(second, first);
    DEVICE_HOLDS(second, 6, 0);
    HOLDS(words, 9, 10);
    cr_assert_eq(pool_bytes(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), BYTES);

    OK(cuMemFreeAsync(second, NULL));
    OK(cuStreamSynchronize(NULL));
    cr_assert_eq(pool_bytes(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 0);
    cr_assert_geq(pool_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), BYTES);
    OK(cuMemPoolTrimTo(pool, 0));
    cr_assert_eq(pool_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 0);
    OK(cuMemPoolDestroy(pool));
    OK(cuDeviceGetMemPool(&current, device));
    cr_assert_eq(current, original);
}
