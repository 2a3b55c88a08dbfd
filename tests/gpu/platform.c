/* What the CUDA platform of LLVM's acxxel asks of the driver. */
#include "gpu.h"
#include <stdint.h>
#include <string.h>

GPU_SUITE(platform);

Test(platform, each_device_is_named_and_computes_in_a_context_of_its_own) {
    int count = 0;
    CUdevice each;
    OK(cuDeviceGetCount(&count));
    cr_assert_gt(count, 0);
    GIVES(CUDA_ERROR_INVALID_DEVICE, cuDeviceGet(&each, count));

    for (int ordinal = 0; ordinal < count; ordinal++) {
        char name[256] = "", bus[32] = "";
        CUdevice on_bus = -1, in_use = -1;
        CUcontext own, current;
        CUmodule loaded;
        OK(cuDeviceGet(&each, ordinal));
        OK(cuDeviceGetName(name, sizeof name, each));
        cr_assert_str_not_empty(name);
        OK(cuDeviceGetPCIBusId(bus, sizeof bus, each));
        OK(cuDeviceGetByPCIBusId(&on_bus, bus));
        cr_assert_eq(on_bus, each);

        OK(cuCtxCreate(&own, NULL, 0, each));
        OK(cuCtxGetDevice(&in_use));
        cr_assert_eq(in_use, each);
        OK(cuModuleLoadData(&loaded, kernels_ptx));
        expect_working_module(loaded);
        OK(cuCtxDestroy(own));
        OK(cuCtxGetCurrent(&current));
        cr_assert_eq(current, context);
    }
}

Test(platform, registered_memory_is_copied_and_set_asynchronously) {
    static _Alignas(65536) unsigned host[2][WORDS];
    CUdeviceptr first = device_words(0, 0), second = device_words(0, 0), mapped;
    fill(host[0], 3, 7);
    OK(cuMemHostRegister(host, sizeof host, CU_MEMHOSTREGISTER_DEVICEMAP));
    OK(cuMemHostGetDevicePointer(&mapped, host[1], 0));

    close_gate(stream);
    OK(cuMemcpyHtoDAsync(first, host[0], BYTES, stream));
    OK(cuMemcpyDtoDAsync(second, first, BYTES, stream));
    OK(cuMemsetD8Async(first, 0xAB, BYTES, stream));
    OK(cuMemcpyDtoHAsync(host[1], second, BYTES, stream));
    OK(launch_affine(stream, mapped, 2, 0));
    HOLDS(host[1], 0, 0);
    open_gate();
    OK(cuStreamSynchronize(stream));
    HOLDS(host[1], 6, 14);
    DEVICE_HOLDS(first, 0xABABABAB, 0);

    OK(cuMemHostUnregister(host));
    GIVES(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, cuMemHostUnregister(host));
}

Test(platform, event_is_done_and_has_a_time_only_after_the_work_before_it) {
    CUevent start = new_event(CU_EVENT_DEFAULT), end = new_event(CU_EVENT_BLOCKING_SYNC);
    float elapsed = -1;
    OK(cuEventRecord(start, stream));
    OK(cuEventSynchronize(start));
    close_gate(stream);
    OK(cuEventRecord(end, stream));

    double closed = milliseconds_now();
    let_others_run();
    GIVES(CUDA_ERROR_NOT_READY, cuEventQuery(end));
    GIVES(CUDA_ERROR_NOT_READY, cuEventElapsedTime(&elapsed, start, end));
    double held = milliseconds_now() - closed;
    open_gate();

    OK(cuEventSynchronize(end));
    OK(cuEventQuery(end));
    OK(cuEventElapsedTime(&elapsed, start, end));
    cr_assert_gt(elapsed, 0.9 * held, "%f ms measured, %f ms held", elapsed, held);
    OK(cuEventDestroy(start));
    OK(cuEventDestroy(end));
}

Test(platform, module_global_is_read_and_written_by_host_and_kernel) {
    CUdeviceptr counter;
    size_t size = 0;
    unsigned value = 0;
    OK(cuModuleGetGlobal(&counter, &size, module, "counter"));
    cr_assert_eq(size, sizeof value);
    OK(cuMemcpyDtoH(&value, counter, size));
    cr_assert_eq(value, 41);

    OK(cuMemcpyHtoD(counter, &(unsigned){1000}, size));
    OK(cuLaunchKernel(kernel(module, "count"), 2, 3, 5, 7, 4, 2, 0, NULL, NULL, NULL));
    OK(cuMemcpyDtoH(&value, counter, size));
    cr_assert_eq(value, 1000 + 2 * 3 * 5 * 7 * 4 * 2);
    GIVES(CUDA_ERROR_NOT_FOUND, cuModuleGetGlobal(&counter, NULL, module, "absent"));
}

static CUstream called_on;
static CUresult called_with = CUDA_ERROR_UNKNOWN;

static void CUDA_CB note_callback(CUstream on, CUresult status, void *snapshot) {
    called_on = on;
    called_with = status;
    take_snapshot(snapshot);
}

Test(platform, callback_gets_its_stream_its_status_and_the_work_before_it) {
    unsigned *words = pinned_words(0, 1);
    struct snapshot seen = {.of = words};
    close_gate(stream);
    OK(launch_affine(stream, (CUdeviceptr)words, 4, 3));
    OK(cuStreamAddCallback(stream, note_callback, &seen, 0));
    OK(launch_affine(stream, (CUdeviceptr)words, 0, 0));
    open_gate();
    OK(cuStreamSynchronize(stream));

    cr_assert(called_on == stream && called_with == CUDA_SUCCESS && seen.calls == 1);
    HOLDS(seen.words, 3, 4);
    OK(cuStreamDestroy(stream));
}

enum { LOG_BYTES = 4096 };

static CUresult compile(CUmodule *loaded, const char *ptx, char *info, char *errors) {
    CUjit_option options[] = {CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
                              CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
                              CU_JIT_LOG_VERBOSE};
    void *size = (void *)(uintptr_t)LOG_BYTES;
    void *values[] = {info, size, errors, size, (void *)1};
    return cuModuleLoadDataEx(loaded, ptx, sizeof options / sizeof *options, options, values);
}

Test(platform, compiler_logs_name_the_kernels_of_a_program_and_the_fault_of_a_bad_one) {
    char info[LOG_BYTES] = "", errors[LOG_BYTES] = "";
    CUmodule loaded;
    OK(compile(&loaded, kernels_ptx, info, errors));
    cr_assert_not_null(strstr(info, "affine"), "the log is: %s", info);
    cr_assert_str_empty(errors);
    expect_working_module(loaded);

    const char *bad = ".version 6.3\n.target sm_50\n.address_size 64\n"
                      ".entry bad() { mov.u32 undeclared, 0; }\n";
    GIVES(CUDA_ERROR_INVALID_PTX, compile(&loaded, bad, info, errors));
    cr_assert_not_null(strstr(errors, "undeclared"), "the log is: %s", errors);
}
