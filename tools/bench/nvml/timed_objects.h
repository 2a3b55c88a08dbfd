#define LIBRARY_PATH cuload_nvml_path
#define LIBRARY_VERSION cuload_nvml_version

static int start(void) {
    nvmlReturn_t result = nvmlInit();
    if (result != NVML_SUCCESS) printf("No GPU: %s\n", nvmlErrorString(result));
    return result == NVML_SUCCESS;
}

static void create_objects(bench_objects *objects) {
    require(nvmlDeviceGetHandleByIndex(0, &objects->device));
}
