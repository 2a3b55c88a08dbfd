/* Valid arguments for nvJitLink, as arguments.toml names them. */
#ifndef NVJITLINK_OBJECTS_H
#define NVJITLINK_OBJECTS_H

#define CULOAD_NVJITLINK_EVERY_SYMBOL
#include "cuload_nvjitlink.h"

typedef struct {
    const void *data;
    size_t size;
} Input;

/* Of that type where one can be made here, and else PTX. */
Input input_of(nvJitLinkInputType type);

/* One that is still open, and so has no output; and between them, one with each output. */
extern nvJitLinkHandle fresh, for_cubin, for_ptx, failed;
extern char ptx_file[];

void *scratch(void);

#endif
