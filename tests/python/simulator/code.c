/* The compiler and the linker, which reject whatever has the word "bogus". */

#include "simulator.h"

#include <stdio.h>

typedef struct {
    char *text;
    size_t size;
} error_log;

static error_log log_in(unsigned count, const CUjit_option *options, void *const *values) {
    error_log found = {0};
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER) found.text = values[i];
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) found.size = (size_t)values[i];
    }
    return found;
}

static CUresult compile(const char *image, error_log log) {
    if (!strstr(image, "bogus")) return CUDA_SUCCESS;
    snprintf(log.text, log.size, "error : Not a name of any known instruction: 'bogus'\n");
    return CUDA_ERROR_INVALID_PTX;
}

static CUresult compile_file(const char *name, error_log log) {
    char text[4096] = {0};
    FILE *file = fopen(name, "r");
    if (!file) return CUDA_ERROR_FILE_NOT_FOUND;
    size_t size = fread(text, 1, sizeof text - 1, file);
    fclose(file);
    return size ? compile(text, log) : CUDA_ERROR_INVALID_IMAGE;
}

static CUresult load(CUmodule *made, CUresult compiled) {
    ENTER;
    if (compiled == CUDA_SUCCESS) *made = new_module();
    return compiled;
}

CUresult cuModuleLoadDataEx(CUmodule *made, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
    return load(made, compile(image, log_in(count, options, values)));
}

CUresult cuModuleLoadData(CUmodule *made, const void *image) {
    return load(made, compile(image, (error_log){0}));
}

CUresult cuModuleLoad(CUmodule *made, const char *name) {
    return load(made, compile_file(name, (error_log){0}));
}

CUresult cuLibraryLoadFromFile(CUlibrary *made, const char *name, CUjit_option *options,
                               void **values, unsigned count, CUlibraryOption *library_options,
                               void **library_values, unsigned library_count) {
    return load((CUmodule *)made, compile_file(name, log_in(count, options, values)));
}

CUresult cuLibraryUnload(CUlibrary library) {
    return cuModuleUnload((CUmodule)library);
}

CUresult cuLinkCreate_v2(unsigned count, CUjit_option *options, void **values, CUlinkState *made) {
    ENTER;
    *made = make(LINK, sizeof(error_log));
    *(error_log *)*made = log_in(count, options, values);
    return CUDA_SUCCESS;
}

CUresult cuLinkAddData_v2(CUlinkState state, CUjitInputType type, void *data, size_t size,
                          const char *name, unsigned count, CUjit_option *options, void **values) {
    ENTER;
    return compile(data, *(error_log *)checked(LINK, state));
}

CUresult cuLinkAddFile_v2(CUlinkState state, CUjitInputType type, const char *name, unsigned count,
                          CUjit_option *options, void **values) {
    ENTER;
    return compile_file(name, *(error_log *)checked(LINK, state));
}

CUresult cuLinkDestroy(CUlinkState state) {
    ENTER;
    unmake(LINK, state);
    return CUDA_SUCCESS;
}

/* NVRTC asks for these tables, and does without. */
CUresult cuGetExportTable(const void **table, const CUuuid *id) {
    return CUDA_ERROR_INVALID_VALUE;
}
