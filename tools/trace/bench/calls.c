/* calls COUNT [gpu]: prints the nanoseconds that a call of each function takes, and then the peak
 * kilobytes of this process and of its parent. Only the first function does without a GPU. */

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
                 {"cuMemcpy3DAsync", copy},
                 {"cuLaunchKernel", launch}};

static int prepare_gpu(void) {
    CUdevice device;
    if (cuInit(0) != CUDA_SUCCESS || !open_gpu(&device)) return 0;
    square = load_square();
    CHECK(cuMemAlloc(&values, 256));
    nothing.srcMemoryType = nothing.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    nothing.srcDevice = nothing.dstDevice = values;
    CHECK(cuMemcpy3DAsync(&nothing, NULL));
    CHECK(cuLaunchKernel(square, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&values}, NULL));
    return 1;
}

static long peak_kilobytes(pid_t process) {
    static const char label[] = "VmHWM:";
    char line[256];
    long peak = 0;
    snprintf(line, sizeof line, "/proc/%d/status", process);
    FILE *status = fopen(line, "r");
    while (status && !peak && fgets(line, sizeof line, status))
        if (strncmp(line, label, strlen(label)) == 0) peak = strtol(line + strlen(label), NULL, 10);
    if (status) fclose(status);
    return peak;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv) {
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    CHECK(cuload_load(NULL));
    size_t usable = argc > 2 && prepare_gpu() ? sizeof functions / sizeof *functions : 1;
    for (size_t i = 0; i < usable; i++) {
        double start = now();
        for (long n = 0; n < count; n++)
            functions[i].call();
        printf("%s %.1f\n", functions[i].name, (now() - start) / (double)count);
    }
    printf("program %ld\nparent %ld\n", peak_kilobytes(getpid()), peak_kilobytes(getppid()));
    return 0;
}
