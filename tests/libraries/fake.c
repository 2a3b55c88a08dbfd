/* A small library that is enough of the driver, NVRTC, nvJitLink and NVML to pass for any of them.
 * tests/libraries/layouts.py makes each copy what it is to be, by writing over these texts. */
#include <stdio.h>
#include <stdlib.h>

#ifdef _WIN32
#  include <windows.h>
#  define OPEN(name) LoadLibraryA(name)
#else
#  include <dlfcn.h>
#  define OPEN(name) dlopen(name, RTLD_NOW)
#endif

static char release[] = "a-test-puts-the-release-here";
static char builtins[] = "a-test-puts-the-name-of-the-builtins-here";
static char banner[] = "a-test-puts-the-banner-of-a-stub-here";

__attribute__((constructor)) static void loaded(void) {
    if (getenv("FAKE_ANNOUNCE")) fprintf(stderr, "%s\n", release);
}

/* Like NVIDIA's stubs, one prints whenever it is called. */
static int number(void) {
    if (*banner) puts(banner);
    return (int)strtol(release, NULL, 10);
}

int cuDriverGetVersion(int *version) {
    *version = number();
    return 0;
}

int nvrtcVersion(int *major, int *minor) {
    *major = number() / 1000;
    *minor = number() % 1000 / 10;
    return 0;
}

int nvrtcCompileProgram(void *program, int count, const char *const *options) {
    (void)program, (void)count, (void)options;
    return OPEN(builtins) ? 0 : 7;
}

int nvJitLinkVersion(int *major, int *minor) {
    return nvrtcVersion(major, minor);
}

int nvJitLinkCreate(void) {
    return !number();
}

int nvmlInit_v2(void) {
    return !number();
}

int nvmlSystemGetNVMLVersion(char *text, unsigned size) {
    snprintf(text, size, "%s", release);
    return !number();
}
