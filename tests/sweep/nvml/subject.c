#define _GNU_SOURCE
#include "../calls.h"
#include "cuload.h"
#include "objects.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

Gpu gpu = {.device = (nvmlDevice_t)&gpu};

nvmlUUID_t the_uuid(void) {
    nvmlUUID_t uuid = {.type = NVML_UUID_TYPE_ASCII};
    memcpy(uuid.value.str, gpu.uuid, sizeof uuid.value.str);
    return uuid;
}

void *scratch(void) {
    static _Alignas(8) char room[1 << 20];
    return room;
}

/* An ordinary CUDA program. */
static _Noreturn void use_the_gpu(void) {
    CUcontext context = NULL;
    CUdeviceptr memory = 0;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuMemAlloc(&memory, 1 << 24);
    while (cuMemsetD8(memory, 0, 1 << 24) == CUDA_SUCCESS && cuCtxSynchronize() == CUDA_SUCCESS) {
    }
    _exit(0);
}

/* A NULL may pass while a list is empty, so the GPU gets a process and time to take samples. */
static void prepare(void) {
    if (dry || cold) return;
    if (fork() == 0) use_the_gpu();
    sleep(3);
}

static bool start(void) {
    if (nvmlInit_v2() != NVML_SUCCESS) return false;
    if (nvmlDeviceGetHandleByIndex_v2(0, &gpu.device) != NVML_SUCCESS) return false;
    nvmlDeviceGetUUID(gpu.device, gpu.uuid, sizeof gpu.uuid);
    nvmlDeviceGetPciInfo_v3(gpu.device, &gpu.pci);
    nvmlDeviceGetSerial(gpu.device, gpu.serial, sizeof gpu.serial);
    nvmlDeviceGetMaxClockInfo(gpu.device, NVML_CLOCK_MEM, &gpu.memory_clock);
    return true;
}

const Subject subject = {
    .name = "nvml", .version = cuload_nvml_version, .prepare = prepare, .start = start};
