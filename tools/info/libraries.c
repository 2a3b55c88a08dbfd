/* What NVRTC, nvJitLink and NVML say of themselves. */
#define _GNU_SOURCE
#include "info.h"

#include "cuload_nvjitlink.h"
#include "cuload_nvml.h"
#include "cuload_nvrtc.h"

#include <stdio.h>
#include <string.h>
#ifndef _WIN32
#  include <sys/mman.h>
#  include <sys/resource.h>
#  include <sys/wait.h>
#  include <unistd.h>
#endif

/* It has no pointers, since it comes from another process. */
typedef struct {
    char path[4096], error[512];
    int version;
    char release[NVML_SYSTEM_NVML_VERSION_BUFFER_SIZE], init_text[128];
    int init_status;
    bool complete;
} Answer;

#define COPY(field, value) snprintf(field, sizeof(field), "%s", value)

static void start_nvml(Answer *answer) {
    char version[sizeof answer->release] = "";
    nvmlReturn_t status = nvmlInit();
    answer->init_status = (int)status;
    COPY(answer->init_text, nvmlErrorString(status));
    /* The version is CUDA's major number and then the release, as in "12.575.57.08". */
    if (nvmlSystemGetNVMLVersion(version, sizeof version) == NVML_SUCCESS && strchr(version, '.'))
        COPY(answer->release, strchr(version, '.') + 1);
    if (status == NVML_SUCCESS) nvmlShutdown();
}

typedef struct {
    const char *name, *title, *setting;
    const char *(*path)(void), *(*last_error)(void);
    int (*version)(void);
    void (*start)(Answer *answer);
} Loader;

#define LOADER(name, title, setting, start)                                                        \
    {#name,                                                                                        \
     title,                                                                                        \
     setting,                                                                                      \
     cuload_##name##_path,                                                                         \
     cuload_##name##_last_error,                                                                   \
     cuload_##name##_version,                                                                      \
     start}

static const Loader loaders[EXTRA_COUNT] = {
    [NVRTC] = LOADER(nvrtc, "NVRTC", "CULOAD_NVRTC", NULL),
    [NVJITLINK] = LOADER(nvjitlink, "nvJitLink", "CULOAD_NVJITLINK", NULL),
    [NVML] = LOADER(nvml, "NVML", "CULOAD_NVML", start_nvml),
};

static void ask(const Loader *loader, Answer *answer) {
    const char *path = loader->path();
    if (path) {
        COPY(answer->path, path);
        if (loader->start) loader->start(answer);
        answer->version = loader->version();
    } else {
        COPY(answer->error, loader->last_error());
    }
    answer->complete = true;
}

#ifdef _WIN32
#  define ask_apart ask
#else
/* In a child, so that a broken library can change neither the verdict on CUDA nor the output. */
static void ask_apart(const Loader *loader, Answer *answer) {
    Answer *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = shared == MAP_FAILED ? -1 : fork();
    if (child < 0) {
        COPY(answer->error, "not examined, since no process could be started");
        return;
    }
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(STDERR_FILENO, STDOUT_FILENO);
        ask(loader, shared);
        _exit(0);
    }
    waitpid(child, NULL, 0);
    *answer = *shared;
    if (!answer->complete)
        COPY(answer->error, "it crashes the program that loads it: reinstall it");
    munmap(shared, sizeof *shared);
}
#endif

static const char *kept(const char *field) {
    return *field ? text("%s", field) : NULL;
}

void inspect_libraries(Report *report) {
    for (int i = 0; i < EXTRA_COUNT; i++) {
        const Loader *loader = &loaders[i];
        Extra *extra = &report->extras[i];
        Answer answer = {0};
        ask_apart(loader, &answer);
        *extra = (Extra){.name = loader->name,
                         .title = loader->title,
                         .setting = loader->setting,
                         .error = kept(answer.error),
                         .version = answer.version,
                         .init_status = answer.init_status,
                         .init_text = kept(answer.init_text)};
        if (*answer.path) extra->library = describe_library(answer.path);
        /* Otherwise the file's name stands: an old NVML does not answer until it has started. */
        if (*answer.release) extra->library.release = kept(answer.release);
    }
}
