#include "../../../examples/example.h"

#define LIBRARY_PATH cuload_driver_path
#define LIBRARY_VERSION cuload_driver_version

static CUcontext context;
static CUfunction kernel;

static int start(void) {
    CUdevice device;
    if (!open_gpu(&device)) return 0;
    CHECK(cuCtxGetCurrent(&context));
    kernel = load_square();
    return 1;
}

static void create_objects(bench_objects *objects) {
    objects->kernel = kernel;
    objects->parameters[0] = &objects->memory;
    CHECK(cuStreamCreate(&objects->stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuEventCreate(&objects->event, CU_EVENT_DISABLE_TIMING));
    CHECK(cuMemAlloc(&objects->memory, 64));
    CHECK(cuMemAllocHost(&objects->host, 64));
}

#define ENTER_THREAD() CHECK(cuCtxSetCurrent(context))
#define SETTLE(objects) CHECK(cuStreamSynchronize((objects)->stream))
