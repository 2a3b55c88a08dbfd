#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include "probe.h"

CUresult query_in_per_thread_mode(void) {
    return cuStreamQuery(NULL);
}
