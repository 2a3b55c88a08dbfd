#define LIBRARY_PATH cuload_nvrtc_path
#define LIBRARY_VERSION cuload_nvrtc_version

static int start(void) {
    return 1;
}

static void create_objects(bench_objects *objects) {
    const char *source = "__global__ void nothing() {}";
    require(nvrtcCreateProgram(&objects->program, source, "nothing.cu", 0, NULL, NULL));
    require(nvrtcCompileProgram(objects->program, 0, NULL));
}
