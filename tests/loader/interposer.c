/* A stand-in for the driver that has its own hidden copy of the loader, and loads explicitly. */
#include <cuload.h>

CUresult cuDriverGetVersion(int *version) {
    CUresult status = cuload_load(NULL);
    *version = cuload_driver_version();
    return status;
}
