#include "gpu.h"
#include "../../examples/example.h"
#include <string.h>
#include <time.h>

/* A failed test must not leave the GPU spinning for good. */
enum { GATE_MILLISECONDS = 30000 };

__asm__(".pushsection .rodata\n"
        ".globl kernels_ptx\n"
        "kernels_ptx: .incbin \"tests/gpu/kernels.ptx\"\n"
        ".byte 0\n"
        ".popsection");

CUdevice device;
CUcontext context;
CUmodule module;
CUfunction affine;
CUstream stream;

static CUfunction hold;
static volatile unsigned *gate;

void gpu_start(void) {
    /* A cached kernel would have no compiler log, and the cache lives in the user's home. */
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    OK(cuInit(0));
    OK(cuDeviceGet(&device, 0));
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
    OK(cuModuleLoadData(&module, kernels_ptx));
    OK(cuMemHostAlloc((void **)&gate, sizeof *gate, CU_MEMHOSTALLOC_DEVICEMAP));
    affine = kernel(module, "affine");
    hold = kernel(module, "hold");
    stream = new_stream();
}

void gpu_check(CUresult expected, CUresult result, const char *call, const char *file, int line) {
    if (result == expected) return;
    cr_assert_fail("%s:%d: %s gave %s, not %s. %s", file, line, call, name_of(result),
                   name_of(expected), cuload_last_error());
}

void lacking(const char *what) {
    const char *forbidden = getenv("CULOAD_NO_SKIPS");
    cr_assert_not(forbidden && *forbidden, "needs %s", what);
    /* Criterion lists a skip only when verbose, and one of its warnings would fail the run. */
    fprintf(stderr, "Skipped %s: needs %s\n", criterion_current_test->name, what);
    cr_skip_test("needs %s", what);
}

int attribute(CUdevice_attribute which) {
    int value = -1;
    OK(cuDeviceGetAttribute(&value, which, device));
    return value;
}

CUfunction kernel(CUmodule from, const char *name) {
    CUfunction function;
    OK(cuModuleGetFunction(&function, from, name));
    return function;
}

CUstream new_stream(void) {
    CUstream created;
    OK(cuStreamCreate(&created, CU_STREAM_NON_BLOCKING));
    return created;
}

CUevent new_event(unsigned flags) {
    CUevent event;
    OK(cuEventCreate(&event, flags));
    return event;
}

void fill(unsigned *words, unsigned first, unsigned step) {
    for (unsigned i = 0; i < WORDS; i++)
        words[i] = first + i * step;
}

unsigned *pinned_words(unsigned first, unsigned step) {
    unsigned *words;
    OK(cuMemAllocHost((void **)&words, BYTES));
    fill(words, first, step);
    return words;
}

CUdeviceptr device_words(unsigned first, unsigned step) {
    unsigned source[WORDS];
    fill(source, first, step);
    CUdeviceptr words;
    OK(cuMemAlloc(&words, BYTES));
    OK(cuMemcpyHtoD(words, source, BYTES));
    /* A copy from pageable memory may return while the bytes are still on their way. */
    OK(cuStreamSynchronize(NULL));
    return words;
}

void gpu_holds(const unsigned *words, unsigned first, unsigned step, const char *file, int line) {
    for (unsigned i = 0; i < WORDS; i++)
        cr_assert_eq(words[i], first + i * step, "%s:%d: word %u is %u, not %u", file, line, i,
                     words[i], first + i * step);
}

const unsigned *read_back(CUdeviceptr words) {
    static unsigned copy[WORDS];
    memset(copy, 0xEE, BYTES);
    OK(cuMemcpyDtoH(copy, words, BYTES));
    return copy;
}

static CUresult launch(CUfunction function, CUstream on, CUdeviceptr words, unsigned times,
                       unsigned plus) {
    void *arguments[] = {&words, &times, &plus};
    return cuLaunchKernel(function, BLOCKS, 1, 1, THREADS, 1, 1, 0, on, arguments, NULL);
}

CUresult launch_affine(CUstream on, CUdeviceptr words, unsigned times, unsigned plus) {
    return launch(affine, on, words, times, plus);
}

void expect_working_module(CUmodule loaded) {
    CUdeviceptr words = device_words(0, 1);
    OK(launch(kernel(loaded, "affine"), NULL, words, 3, 2));
    DEVICE_HOLDS(words, 2, 3);
}

void delay(CUstream on, unsigned milliseconds) {
    unsigned long long nanoseconds = milliseconds * 1000000ULL;
    void *arguments[] = {&gate, &nanoseconds};
    *gate = 0;
    OK(cuLaunchKernel(hold, 1, 1, 1, 1, 1, 1, 0, on, arguments, NULL));
}

void close_gate(CUstream on) {
    delay(on, GATE_MILLISECONDS);
}

void open_gate(void) {
    *gate = 1;
}

void let_others_run(void) {
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
}

double milliseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void CUDA_CB take_snapshot(void *snapshot) {
    struct snapshot *taken = snapshot;
    memcpy(taken->words, taken->of, BYTES);
    taken->calls++;
}

CUgraphExec instantiate(CUgraph graph) {
    CUgraphExec executable;
#if CUDA_VERSION < 12000
    OK(cuGraphInstantiate(&executable, graph, NULL, NULL, 0));
#else
    OK(cuGraphInstantiate(&executable, graph, 0));
#endif
    return executable;
}

void run_graph(CUgraph graph) {
    CUgraphExec executable = instantiate(graph);
    OK(cuGraphLaunch(executable, NULL));
    OK(cuStreamSynchronize(NULL));
    OK(cuGraphExecDestroy(executable));
}
