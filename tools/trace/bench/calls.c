/* calls FUNCTION COUNT: prints the nanoseconds that one call takes, and then the peak kilobytes of
 * this process and of its parent. It prints nothing if FUNCTION needs a GPU and there is none. */

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../../../examples/example.h"

static CUfunction square;
static CUdeviceptr values;
static CUDA_MEMCPY3D nothing;

static void get_version(void) {
    int version;
    cuDriverGetVersion(&version);
}

static void get_attribute(void) {
    int value;
    cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
}

static void launch(void) {
    cuLaunchKernel(square, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&values}, NULL);
}

static void copy(void) {
    cuMemcpy3DAsync(&nothing, NULL);
}

static const struct {
    const char *name;
    void (*call)(void);
} functions[] = {{"cuDriverGetVersion", get_version},
                 {"cuDeviceGetAttribute", get_attribute},
                 {"cuLaunchKernel", launch},
                 {"cuMemcpy3DAsync", copy}};

static void prepare_gpu(void) {
    CUdevice device;
    if (cuInit(0) != CUDA_SUCCESS || !open_gpu(&device)) exit(0);
    square = load_square();
    CHECK(cuMemAlloc(&values, 256));
    nothing.srcMemoryType = nothing.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    nothing.srcDevice = nothing.dstDevice = values;
    CHECK(cuMemcpy3DAsync(&nothing, NULL));
}

static long peak_kilobytes(pid_t process) {
    char line[256];
    long peak = 0;
    snprintf(line, sizeof line, "/proc/%d/status", process);
    FILE *status = fopen(line, "r");
    while (status && !peak && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0) peak = strtol(line + 6, NULL, 10);
    if (status) fclose(status);
    return peak;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 3 && i < sizeof functions / sizeof *functions; i++) {
        if (strcmp(argv[1], functions[i].name) != 0) continue;
        long count = strtol(argv[2], NULL, 10);
        if (i > 0) prepare_gpu();
        CHECK(cuload_load(NULL));
        double start = now();
        for (long n = 0; n < count; n++)
            functions[i].call();
        double each = (now() - start) / (double)count;
        printf("%.1f %ld %ld\n", each, peak_kilobytes(getpid()), peak_kilobytes(getppid()));
        return 0;
    }
    return EXIT_FAILURE;
}
