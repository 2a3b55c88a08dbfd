/* A program of another project. With -DCOMPAT it is written for NVIDIA's header. */

#ifdef COMPAT
#  include <cuda.h>
#else
#  include "cuload.h"
#endif

#include <stdio.h>

int main(void) {
    CUresult status = cuInit(0);
    printf("cuload %s: cuInit gives %d\n", CULOAD_VERSION, status);
    return 0;
}
