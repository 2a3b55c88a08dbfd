/* A program of ten calls, to be measured and never run. */

#include "cuload_nvml.h"

int main(int argc, char **argv) {
    nvmlDevice_t device = NULL;
    nvmlMemory_t memory;
    nvmlUtilization_t busy;
    unsigned value = 0;
    unsigned long long energy = 0;
    return nvmlInit() || nvmlDeviceGetCount(&value) || nvmlDeviceGetHandleByIndex(0, &device) ||
           nvmlDeviceGetName(device, argv[1], (unsigned)argc) ||
           nvmlDeviceGetUUID(device, argv[2], (unsigned)argc) ||
           nvmlDeviceGetMemoryInfo(device, &memory) || nvmlDeviceGetPowerUsage(device, &value) ||
           nvmlDeviceGetUtilizationRates(device, &busy) ||
           nvmlDeviceGetTotalEnergyConsumption(device, &energy) || nvmlShutdown();
}
