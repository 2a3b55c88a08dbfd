/* What the driver layer of TensorFlow's StreamExecutor asks of the driver. */
#define CUDA_ENABLE_DEPRECATED
#include "gpu.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

GPU_SUITE(executor);

static void expect_primary(int active, unsigned scheduling) {
    unsigned flags;
    int is_active;
    OK(cuDevicePrimaryCtxGetState(device, &flags, &is_active));
    cr_assert_eq(is_active, active);
    cr_assert_eq(flags & CU_CTX_SCHED_MASK, scheduling);
}

Test(executor, primary_context_is_shared_counted_and_takes_its_flags) {
    CUcontext again, current;
    OK(cuDevicePrimaryCtxRetain(&again, device));
    cr_assert_eq(again, context);
    OK(cuDevicePrimaryCtxRelease(device));
    expect_primary(1, CU_CTX_SCHED_AUTO);
    OK(cuCtxPopCurrent(&current));
    cr_assert_eq(current, context);
    OK(cuDevicePrimaryCtxRelease(device));
    expect_primary(0, CU_CTX_SCHED_AUTO);

    unsigned flags;
    OK(cuDevicePrimaryCtxSetFlags(device, CU_CTX_SCHED_BLOCKING_SYNC));
    OK(cuDevicePrimaryCtxRetain(&again, device));
    expect_primary(1, CU_CTX_SCHED_BLOCKING_SYNC);
    GIVES(CUDA_ERROR_INVALID_CONTEXT, cuCtxGetFlags(&flags));
    OK(cuCtxPushCurrent(again));
    OK(cuCtxGetFlags(&flags));
    cr_assert_eq(flags & CU_CTX_SCHED_MASK, CU_CTX_SCHED_BLOCKING_SYNC);
}

Test(executor, linked_binary_loads_from_memory_and_from_a_file) {
    CUlinkState link;
    void *cubin;
    size_t size;
    OK(cuLinkCreate(0, NULL, NULL, &link));
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)kernels_ptx, strlen(kernels_ptx) + 1, NULL, 0,
                     NULL, NULL));
    OK(cuLinkComplete(link, &cubin, &size));
    cr_assert_arr_eq(cubin, "\177ELF", 4);

    CUmodule from_memory, from_file;
    char path[] = P_tmpdir "/cuload-XXXXXX";
    int file = mkstemp(path);
    cr_assert(file >= 0 && write(file, cubin, size) == (ssize_t)size && close(file) == 0);
    CUresult loaded = cuModuleLoad(&from_file, path);
    unlink(path);
    OK(loaded);
    OK(cuModuleLoadFatBinary(&from_memory, cubin));
    OK(cuLinkDestroy(link));

    CUfunction absent;
    expect_working_module(from_file);
    OK(cuModuleUnload(from_file));
    expect_working_module(from_memory);
    GIVES(CUDA_ERROR_NOT_FOUND, cuModuleGetFunction(&absent, from_memory, "absent"));
    GIVES(CUDA_ERROR_FILE_NOT_FOUND, cuModuleLoad(&from_file, path));
}

Test(executor, synchronous_copies_and_fills_move_the_bytes) {
    CUdeviceptr source = device_words(9, 4), target = device_words(0, 0);
    OK(cuMemcpyDtoD(target, source, BYTES));
    DEVICE_HOLDS(target, 9, 4);
    OK(cuMemsetD8(target, 0x12, BYTES));
    DEVICE_HOLDS(target, 0x12121212, 0);
    OK(cuMemsetD16(target, 0x1234, BYTES / 2));
    DEVICE_HOLDS(target, 0x12341234, 0);
    OK(cuMemsetD32(target, 0x12345678, WORDS));
    DEVICE_HOLDS(target, 0x12345678, 0);

    /* An empty tensor has no storage. */
    OK(cuMemcpyHtoD(target, NULL, 0));
    OK(cuMemcpyDtoH(NULL, target, 0));
    DEVICE_HOLDS(target, 0x12345678, 0);
}

Test(executor, pointer_tells_its_space_its_context_and_its_range) {
    CUdeviceptr words = device_words(0, 0), base = 0;
    unsigned *pinned = pinned_words(0, 0);
    size_t size = 0;
    OK(cuMemGetAddressRange(&base, &size, words + 100));
    cr_assert(base == words && size == BYTES);

    unsigned space = 0;
    CUcontext owner = NULL;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_CONTEXT};
    OK(cuPointerGetAttributes(2, asked, (void *[]){&space, &owner}, words + 100));
    cr_assert(space == CU_MEMORYTYPE_DEVICE && owner == context);
    OK(cuPointerGetAttribute(&space, asked[0], (CUdeviceptr)pinned));
    cr_assert_eq(space, CU_MEMORYTYPE_HOST);

    OK(cuMemFree(words));
    OK(cuMemFreeHost(pinned));
    GIVES(CUDA_ERROR_NOT_FOUND, cuMemGetAddressRange(&base, &size, words));
    GIVES(CUDA_ERROR_INVALID_VALUE, cuPointerGetAttribute(&space, asked[0], (CUdeviceptr)pinned));
}

Test(executor, device_limits_are_the_ones_enforced) {
    CUfunction count = kernel(module, "count");
    unsigned most = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK), counted;
    CUdeviceptr counter, too_much;
    OK(cuLaunchKernel(count, 1, 1, 1, most, 1, 1, 0, NULL, NULL, NULL));
    GIVES(CUDA_ERROR_INVALID_VALUE,
          cuLaunchKernel(count, 1, 1, 1, most + 1, 1, 1, 0, NULL, NULL, NULL));
    OK(cuModuleGetGlobal(&counter, NULL, module, "counter"));
    OK(cuMemcpyDtoH(&counted, counter, sizeof counted));
    cr_assert_eq(counted, 41 + most);

    size_t total = 0, usable = 0, unused = 0, stack = 0;
    OK(cuDeviceTotalMem(&total, device));
    OK(cuMemGetInfo(&unused, &usable));
    cr_assert(0 < unused && unused < usable && usable <= total);
    GIVES(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc(&too_much, 2 * total));

    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2048));
    OK(cuCtxGetLimit(&stack, CU_LIMIT_STACK_SIZE));
    cr_assert_eq(stack, 2048);
}

Test(executor, occupancy_follows_from_threads_and_shared_memory) {
    int threads = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    int shared = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
    int blocks = 0, grid = 0, block = 0;
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, affine, THREADS, 0));
    cr_assert_eq(blocks, threads / THREADS);
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, affine, THREADS, shared, 0));
    cr_assert_gt(blocks, 0);
    cr_assert_leq(blocks * shared,
                  attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR));

    OK(cuOccupancyMaxPotentialBlockSize(&grid, &block, affine, NULL, 0, 0));
    cr_assert_eq(grid * block, threads * attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
}

Test(executor, shared_memory_is_configured_and_a_kernel_gets_what_it_opted_for) {
    CUsharedconfig banks = CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE;
    CUfunc_cache cache = CU_FUNC_CACHE_PREFER_NONE;
    OK(cuCtxSetSharedMemConfig(CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE));
    OK(cuCtxGetSharedMemConfig(&banks));
    cr_assert_eq(banks, CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);
    OK(cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_SHARED));
    OK(cuCtxGetCacheConfig(&cache));
    cr_assert_eq(cache, CU_FUNC_CACHE_PREFER_SHARED);

    CUfunction measure = kernel(module, "measure_shared");
    int most = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN), allowed = 0;
    unsigned *measured = pinned_words(0, 0);
    void *arguments[] = {&measured};
    OK(cuFuncSetCacheConfig(measure, CU_FUNC_CACHE_PREFER_SHARED));
    OK(cuFuncSetAttribute(measure, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most));
    OK(cuFuncGetAttribute(&allowed, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, measure));
    cr_assert_eq(allowed, most);
    OK(cuLaunchKernel(measure, 1, 1, 1, 1, 1, 1, most, NULL, arguments, NULL));
    OK(cuStreamSynchronize(NULL));
    cr_assert_eq(*measured, (unsigned)most);
}

Test(executor, peer_queries_predict_access_and_copies_cross_contexts_regardless) {
    int count, reachable = -1;
    CUdevice last;
    CUcontext peer;
    OK(cuDeviceGetCount(&count));
    OK(cuDeviceGet(&last, count - 1));
    OK(cuDeviceCanAccessPeer(&reachable, device, device));
    cr_assert_eq(reachable, 0);

    OK(cuCtxCreate(&peer, NULL, 0, last));
    CUdeviceptr theirs = device_words(8, 3);
    OK(cuCtxSetCurrent(context));
    OK(cuDeviceCanAccessPeer(&reachable, device, last));
    cr_assert_eq(cuCtxEnablePeerAccess(peer, 0) == CUDA_SUCCESS, reachable);
    GIVES(reachable ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED,
          cuCtxDisablePeerAccess(peer));

    CUdeviceptr ours = device_words(0, 0), ours_later = device_words(0, 0);
    OK(cuMemcpyPeer(ours, context, theirs, peer, BYTES));
    OK(cuMemcpyPeerAsync(ours_later, context, theirs, peer, BYTES, NULL));
    DEVICE_HOLDS(ours, 8, 3);
    DEVICE_HOLDS(ours_later, 8, 3);
}
