/* All four libraries in a program that links only libc. It compiles two pieces of CUDA C++ with
 * NVRTC, links them with nvJitLink, runs and verifies the kernel, and meters it with NVML.
 * On a machine that lacks some of them, it says which, and goes as far as it can. */

/* In CUDA 12, cuDeviceGetUuid names the whole GPU even under MIG, and that is what has a meter. */
#define CULOAD_CUDA_MAJOR 12
#include "example.h"

#include <cuload_nvjitlink.h>
#include <cuload_nvml.h>
#include <cuload_nvrtc.h>
#include <stdbool.h>
#include <time.h>

enum { COUNT = 1 << 18, BLOCK = 256 };

/* How many steps of the Collatz sequence lead from each number to 1. */
static const char function_source[] = "__device__ unsigned collatz(unsigned long long n) {\n"
                                      "    unsigned steps = 0;\n"
                                      "    for (; n != 1; steps++)\n"
                                      "        n = n % 2 ? 3 * n + 1 : n / 2;\n"
                                      "    return steps;\n"
                                      "}\n";

static const char kernel_source[] = "extern __device__ unsigned collatz(unsigned long long n);\n"
                                    "extern \"C\" __global__ void count_steps(unsigned *steps) {\n"
                                    "    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;\n"
                                    "    steps[index] = collatz(index + 1);\n"
                                    "}\n";

static unsigned collatz(unsigned long long n) {
    unsigned steps = 0;
    for (; n != 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
}

/* NVRTC and nvJitLink both return 0 for success. */
#define MUST(call) must((int)(call), #call)
static void must(int result, const char *call) {
    if (result == 0) return;
    fprintf(stderr, "%s: error %d\n", call, result);
    exit(EXIT_FAILURE);
}

static void *allocate(size_t size) {
    void *memory = calloc(size + 1, 1);
    if (!memory) abort();
    return memory;
}

/* Asking for a library's path loads it. Only after that is there an error to ask for. */
static bool found(const char *title, const char *path, const char *(*last_error)(void)) {
    if (path)
        printf("%s: %s\n", title, path);
    else
        printf("No %s: %s\n", title, last_error());
    return path != NULL;
}

/* ------------------------------------ Compiling and linking ----------------------------------- */

static void check_link(nvJitLinkHandle linker, nvJitLinkResult result) {
    size_t size;
    if (result == NVJITLINK_SUCCESS) return;
    MUST(nvJitLinkGetErrorLogSize(linker, &size));
    char *log = allocate(size);
    MUST(nvJitLinkGetErrorLog(linker, log));
    fprintf(stderr, "Cannot link: error %d. cuload-info may know why.\n%s", (int)result, log);
    exit(EXIT_FAILURE);
}

/* Adds one piece to the link, as PTX whose functions can call those of another piece. */
static void compile_into(nvJitLinkHandle linker, const char *name, const char *source,
                         const char *architecture) {
    const char *options[] = {architecture, "--relocatable-device-code=true"};
    nvrtcProgram program;
    size_t size;
    MUST(nvrtcCreateProgram(&program, source, name, 0, NULL, NULL));
    nvrtcResult result = nvrtcCompileProgram(program, 2, options);
    if (result != NVRTC_SUCCESS) {
        MUST(nvrtcGetProgramLogSize(program, &size));
        char *log = allocate(size);
        MUST(nvrtcGetProgramLog(program, log));
        fprintf(stderr, "Cannot compile %s: %s\n%s", name, nvrtcGetErrorString(result), log);
        exit(EXIT_FAILURE);
    }
    MUST(nvrtcGetPTXSize(program, &size));
    char *ptx = allocate(size);
    MUST(nvrtcGetPTX(program, ptx));
    MUST(nvrtcDestroyProgram(&program));
    check_link(linker, nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, ptx, size, name));
    free(ptx);
}

/* A cubin for a compute capability such as 90. Neither library needs a GPU. */
static void *build(int capability) {
    char architecture[32];
    snprintf(architecture, sizeof architecture, "-arch=sm_%d", capability);
    const char *options[] = {architecture};
    nvJitLinkHandle linker;
    MUST(nvJitLinkCreate(&linker, 1, options));
    compile_into(linker, "function.cu", function_source, architecture);
    compile_into(linker, "kernel.cu", kernel_source, architecture);
    check_link(linker, nvJitLinkComplete(linker));

    size_t size;
    MUST(nvJitLinkGetLinkedCubinSize(linker, &size));
    void *cubin = allocate(size);
    MUST(nvJitLinkGetLinkedCubin(linker, cubin));
    MUST(nvJitLinkDestroy(&linker));
    printf("Compiled two parts and linked them into %zu bytes for sm_%d\n", size, capability);
    return cubin;
}

/* ------------------------------------------- Running ------------------------------------------ */

static int capability_of(CUdevice device) {
    int major, minor;
    CHECK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    CHECK(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
    return major * 10 + minor;
}

static void launch(CUfunction kernel, CUdeviceptr steps) {
    void *arguments[] = {&steps};
    CHECK(cuLaunchKernel(kernel, COUNT / BLOCK, 1, 1, BLOCK, 1, 1, 0, NULL, arguments, NULL));
    CHECK(cuCtxSynchronize());
}

static void verify(CUdeviceptr on_device) {
    static unsigned steps[COUNT];
    unsigned longest = 0;
    CHECK(cuMemcpyDtoH(steps, on_device, sizeof steps));
    for (unsigned i = 0; i < COUNT; i++) {
        if (steps[i] != collatz(i + 1)) {
            fprintf(stderr, "%u takes %u steps, not %u\n", i + 1, collatz(i + 1), steps[i]);
            exit(EXIT_FAILURE);
        }
        if (steps[i] > steps[longest]) longest = i;
    }
    printf("Verified %d sequences: the longest, from %u, takes %u steps\n", COUNT, longest + 1,
           steps[longest]);
}

/* ------------------------------------------- Metering ----------------------------------------- */

/* NVML numbers the GPUs in another order than CUDA does, so only the UUID tells which is which. */
static nvmlReturn_t find_meter(CUdevice device, nvmlDevice_t *meter) {
    CUuuid uuid;
    char name[NVML_DEVICE_UUID_BUFFER_SIZE] = "GPU", *end = name + 3;
    CHECK(cuDeviceGetUuid(&uuid, device));
    for (int i = 0; i < 16; i++) {
        bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        end += sprintf(end, "%s%02x", dash ? "-" : "", (unsigned char)uuid.bytes[i]);
    }
    printf("Metering %s\n", name);
    return nvmlDeviceGetHandleByUUID(name, meter);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Many GPUs have no such sensor, which is not the same as reading zero. */
static void show(const char *quantity, nvmlReturn_t result, double value, const char *unit) {
    if (result == NVML_SUCCESS)
        printf("%s: %.1f %s\n", quantity, value, unit);
    else
        printf("%s: %s\n", quantity, nvmlErrorString(result));
}

/* The sensors are slow, so the kernel runs for a second. They measure the whole GPU. */
static void measure(nvmlDevice_t meter, CUfunction kernel, CUdeviceptr steps) {
    unsigned long long before = 0, after = 0; /* millijoules */
    unsigned milliwatts = 0, launches = 0;
    nvmlReturn_t energy = nvmlDeviceGetTotalEnergyConsumption(meter, &before);
    for (double end = now() + 1; now() < end; launches++)
        launch(kernel, steps);
    nvmlReturn_t power = nvmlDeviceGetPowerUsage(meter, &milliwatts);
    if (energy == NVML_SUCCESS) energy = nvmlDeviceGetTotalEnergyConsumption(meter, &after);

    printf("Launches in one second: %u\n", launches);
    show("Power", power, milliwatts / 1e3, "W");
    show("Energy", energy, (double)(after - before) / 1e3, "J");
}

static void run_metered(CUdevice device, CUfunction kernel, CUdeviceptr steps) {
    nvmlDevice_t meter;
    nvmlReturn_t started = nvmlInit();
    nvmlReturn_t result = started == NVML_SUCCESS ? find_meter(device, &meter) : started;
    if (result == NVML_SUCCESS)
        measure(meter, kernel, steps);
    else
        printf("No NVML for this GPU: %s\n", nvmlErrorString(result));
    if (started == NVML_SUCCESS) nvmlShutdown();
}

/* ---------------------------------------------------------------------------------------------- */

int main(void) {
    CUdevice device;
    bool has_gpu = open_gpu(&device) && found("Driver", cuload_driver_path(), cuload_last_error);
    bool has_nvrtc = found("NVRTC", cuload_nvrtc_path(), cuload_nvrtc_last_error);
    bool has_linker = found("nvJitLink", cuload_nvjitlink_path(), cuload_nvjitlink_last_error);
    bool has_nvml = found("NVML", cuload_nvml_path(), cuload_nvml_last_error);

    void *cubin = has_nvrtc && has_linker ? build(has_gpu ? capability_of(device) : 80) : NULL;
    if (cubin && has_gpu) {
        CUmodule module;
        CUfunction kernel;
        CUdeviceptr steps;
        CHECK(cuModuleLoadData(&module, cubin));
        CHECK(cuModuleGetFunction(&kernel, module, "count_steps"));
        CHECK(cuMemAlloc(&steps, COUNT * sizeof(unsigned)));
        launch(kernel, steps);
        verify(steps);
        if (has_nvml) run_metered(device, kernel, steps);
        CHECK(cuMemFree(steps));
        CHECK(cuModuleUnload(module));
    }
    free(cubin);
    if (has_gpu) CHECK(cuDevicePrimaryCtxRelease(device));
    return EXIT_SUCCESS;
}
