/* What the GPU tests share. Each test is a process of its own, so most leave freeing to its end. */
#ifndef GPU_H
#define GPU_H

#include <criterion/criterion.h>
#include <cuload.h>

/* Every buffer has this size, and holds the sequence first, first + step, first + 2 * step... */
enum { THREADS = 256, BLOCKS = 4, WORDS = THREADS * BLOCKS, BYTES = WORDS * sizeof(unsigned) };

/* A test of a GPU_SUITE starts in the primary context of the first device, with these set. */
#define GPU_SUITE(name) TestSuite(name, .init = gpu_start, .timeout = 120)
extern CUdevice device;
extern CUcontext context;
extern CUmodule module; /* kernels.ptx */
extern CUfunction affine;
extern CUstream stream; /* independent of the default stream */
extern const char kernels_ptx[];
void gpu_start(void);

#define GIVES(expected, call) gpu_check(expected, call, #call, __FILE__, __LINE__)
#define OK(call) gpu_check(CUDA_SUCCESS, call, #call, __FILE__, __LINE__)
void gpu_check(CUresult expected, CUresult result, const char *call, const char *file, int line);

/* Skips the test for want of something optional, or fails it if CULOAD_NO_SKIPS is set. */
void lacking(const char *what);

int attribute(CUdevice_attribute which);
CUfunction kernel(CUmodule from, const char *name);
CUstream new_stream(void);
CUevent new_event(unsigned flags);

void fill(unsigned *words, unsigned first, unsigned step);
unsigned *pinned_words(unsigned first, unsigned step);
CUdeviceptr device_words(unsigned first, unsigned step);

#define HOLDS(words, first, step) gpu_holds(words, first, step, __FILE__, __LINE__)
#define DEVICE_HOLDS(words, first, step) HOLDS(read_back(words), first, step)
void gpu_holds(const unsigned *words, unsigned first, unsigned step, const char *file, int line);
/* Copies on the default stream, to a buffer that the next call reuses. */
const unsigned *read_back(CUdeviceptr words);

/* Queues words[i] = words[i] * times + plus. */
CUresult launch_affine(CUstream on, CUdeviceptr words, unsigned times, unsigned plus);
/* Checks that `affine` of another module works. */
void expect_working_module(CUmodule loaded);

/* Holds back later work on the stream until open_gate(), so that no test of order rests on luck.
 * Allocate first: an allocation may wait for the device. */
void close_gate(CUstream on);
void open_gate(void);
/* Keeps the stream busy for a while. */
void delay(CUstream on, unsigned milliseconds);
/* Gives work that must be held back the time to run, should it not be. */
void let_others_run(void);
double milliseconds_now(void);

/* A host function that copies WORDS words, and so shows what they were at its place in line. */
struct snapshot {
    const unsigned *of;
    unsigned words[WORDS];
    int calls;
};
void CUDA_CB take_snapshot(void *snapshot);

/* cuGraphInstantiate, whose arguments depend on the major version. */
CUgraphExec instantiate(CUgraph graph);
/* Instantiates the graph, runs it on the default stream, and waits. */
void run_graph(CUgraph graph);

#endif
