/* Valid arguments for the functions of NVML that only read, as arguments.toml names them. */
#ifndef NVML_OBJECTS_H
#define NVML_OBJECTS_H

#define CULOAD_NVML_EVERY_SYMBOL
#include "cuload_nvml.h"

#include <unistd.h>

/* The first GPU. In a dry or cold run its handle is still other than NULL. */
typedef struct {
    nvmlDevice_t device;
    nvmlPciInfo_t pci;
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    char serial[NVML_DEVICE_SERIAL_BUFFER_SIZE];
    unsigned memory_clock;
} Gpu;

extern Gpu gpu;

nvmlUUID_t the_uuid(void);
void *scratch(void);

#endif
