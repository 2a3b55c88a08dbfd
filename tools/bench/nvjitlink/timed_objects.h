#define LIBRARY_PATH cuload_nvjitlink_path
#define LIBRARY_VERSION cuload_nvjitlink_version

static int start(void) {
    return 1;
}

static void create_objects(bench_objects *objects) {
    const char *options[] = {"-arch=sm_80"};
    require(nvJitLinkCreate(&objects->linker, 1, options));
}
