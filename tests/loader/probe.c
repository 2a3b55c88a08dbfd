#include "probe.h"

#include <errno.h>
#include <string.h>

static void call_at_exit(void) {
    printf("%d\n", cuStreamQuery(NULL));
}

static int destructor_calls;
__attribute__((destructor)) static void destructor(void) {
    if (destructor_calls) call_at_exit();
}

/* Puts a file that was staged beside `path` in its place. */
static int install(const char *path) {
    char staged[1024];
    snprintf(staged, sizeof staged, "%.1000s.new", path);
    return rename(staged, path);
}

static int errno_after_first_calls(void) {
    errno = EDOM;
    cuStreamQuery(NULL);
    cuCtxSynchronize();
    cuload_load("/nonexistent");
    cuload_driver_path();
    return errno == EDOM;
}

#define IS(word) (strcmp(name, word) == 0)

static int answer(const char *name, const char *argument) {
    CUcontext context;
    CUmodule module;
    if (IS("init")) return cuInit(0);
    if (IS("load")) return cuload_load(argument);
    if (IS("version")) return cuload_driver_version();
    if (IS("has")) return cuload_has(argument);
    if (IS("has_elapsed_time")) return CULOAD_HAS(cuEventElapsedTime);
    if (IS("create")) return cuCtxCreate(&context, NULL, 0, 0);
    if (IS("load_ptx")) return cuModuleLoadData(&module, "");
    if (IS("query")) return cuStreamQuery(NULL);
    if (IS("query_per_thread")) return query_in_per_thread_mode();
    if (IS("install")) return install(argument);
    if (IS("errno_kept")) return errno_after_first_calls();
    if (IS("call_at_exit")) return destructor_calls = atexit(call_at_exit) == 0;
    for (const command *c = platform_commands; c->name; c++)
        if (IS(c->name)) return c->run(argument);
    fprintf(stderr, "unknown command %s\n", name);
    exit(EXIT_FAILURE);
}

int main(void) {
    static char name[1 << 17];
    setvbuf(stdout, NULL, _IONBF, 0);
    while (fgets(name, sizeof name, stdin)) {
        strtok(name, "\n");
        char *argument = strchr(name, ' ');
        if (argument) *argument++ = 0;
        if (IS("error"))
            puts(cuload_last_error());
        else if (IS("path"))
            puts(cuload_driver_path() ? cuload_driver_path() : "NULL");
        else
            printf("%d\n", answer(name, argument));
    }
    return 0;
}
