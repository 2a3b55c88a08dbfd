/* A program with all three pairs. As tests/loader/probe.c does, it answers each line of its input,
 * "command" or "command argument", with one line. */
#include <cuload_nvjitlink.h>
#include <cuload_nvml.h>
#include <cuload_nvrtc.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#ifdef _WIN32
#  include <windows.h>
#  define OPEN(path) LoadLibraryA(path)
#else
#  include <dlfcn.h>
#  define OPEN(path) dlopen(path, RTLD_NOW)
#endif

static int number(int value) {
    return printf("%d\n", value);
}

static int text(const char *value) {
    return puts(value ? value : "NULL") >= 0;
}

/* For a fake, which takes any pointer for a program. */
static int compile(void) {
    static char program;
    const char *option = "";
    return nvrtcCompileProgram((nvrtcProgram)&program, 1, &option);
}

static int newest_abi(void) {
    unsigned count = 0;
    return nvmlDeviceGetComputeRunningProcesses_v3((nvmlDevice_t)&count, &count, NULL);
}

/* The status of each of the three lists, and each process as "pid:memory". */
static int processes(void) {
    nvmlReturn_t (*const lists[])(nvmlDevice_t, unsigned *, nvmlProcessInfo_t *) = {
        nvmlDeviceGetComputeRunningProcesses, nvmlDeviceGetGraphicsRunningProcesses,
        nvmlDeviceGetMPSComputeRunningProcesses};
    for (size_t kind = 0; kind < sizeof lists / sizeof *lists; kind++) {
        nvmlProcessInfo_t found[3];
        unsigned count = 3;
        nvmlReturn_t status = lists[kind]((nvmlDevice_t)found, &count, found);
        printf("%d ", status);
        for (unsigned i = 0; status == NVML_SUCCESS && i < count; i++)
            printf("%u:%u ", found[i].pid, (unsigned)found[i].usedGpuMemory);
    }
    return text("end");
}

#define IS(word) (strcmp(name, word) == 0)
#define OWN_FUNCTIONS(pair)                                                                        \
    if (IS(#pair ".load")) return number(cuload_##pair##_load(argument));                          \
    if (IS(#pair ".path")) return text(cuload_##pair##_path());                                    \
    if (IS(#pair ".version")) return number(cuload_##pair##_version());                            \
    if (IS(#pair ".has")) return number(cuload_##pair##_has(argument));                            \
    if (IS(#pair ".error")) return text(cuload_##pair##_last_error())

static int answer(const char *name, const char *argument) {
    int code = argument ? (int)strtol(argument, NULL, 10) : 0;
    size_t size = 0;
    OWN_FUNCTIONS(nvrtc);
    OWN_FUNCTIONS(nvjitlink);
    OWN_FUNCTIONS(nvml);
    if (IS("nvrtc.compile")) return number(compile());
    if (IS("nvrtc.heap_size")) return number(nvrtcGetPCHHeapSize(&size));
    if (IS("nvrtc.text")) return text(nvrtcGetErrorString((nvrtcResult)code));
    if (IS("nvml.init")) return number(nvmlInit());
    if (IS("nvml.newest_abi")) return number(newest_abi());
    if (IS("nvml.processes")) return processes();
    if (IS("nvml.text")) return text(nvmlErrorString((nvmlReturn_t)code));
    if (IS("nvml.smoothing_field")) return number(NVML_FI_PWR_SMOOTHING_ENABLED);
    if (IS("nvml.threshold_field")) return number(NVML_FI_DEV_NVLINK_GET_POWER_THRESHOLD_MAX);
    if (IS("map")) return number(OPEN(argument) != NULL);
    if (IS("locale")) return number(setlocale(LC_ALL, argument) != NULL);
    return 0;
}

int main(void) {
    static char name[1 << 14];
    while (fgets(name, sizeof name, stdin)) {
        strtok(name, "\n");
        char *argument = strchr(name, ' ');
        if (argument) *argument++ = 0;
        if (!answer(name, argument)) return EXIT_FAILURE;
    }
    return 0;
}
