/* Valid arguments for NVRTC, as arguments.toml names them. */
#ifndef NVRTC_OBJECTS_H
#define NVRTC_OBJECTS_H

#define CULOAD_NVRTC_EVERY_SYMBOL
#include "cuload_nvrtc.h"

#define SOURCE "extern \"C\" __global__ void k(int *p) { int unused; *p = 1; }"

/* One that has not been compiled, and so has no output; and between them, one with each output. */
extern nvrtcProgram fresh, for_cubin, for_lto, for_optix;

void *scratch(void);
int go_on(void *payload, void *reserved);

#endif
