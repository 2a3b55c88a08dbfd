/* With -DCOMPAT this is written for NVIDIA's header. */

#ifdef COMPAT
#  include <nvml.h>
#else
#  include "cuload_nvml.h"
#endif

#include <stdio.h>

int main(void) {
    unsigned count;
    printf("%d\n", nvmlDeviceGetCount(&count));
    return 0;
}
