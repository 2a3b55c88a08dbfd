/* What the driver says of itself and its devices. */
#include "info.h"

#include <stdio.h>

static const EntryPoint entry_points[] = {
#define ENTRY_POINT(symbol, since) {#symbol, since},
#include "entry_points.inc"
};

/* In the form that nvidia-smi prints and CUDA_VISIBLE_DEVICES accepts. */
static void format_uuid(char *out, const CUuuid *uuid) {
    out += sprintf(out, "GPU");
    for (size_t i = 0; i < sizeof uuid->bytes; i++) {
        bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        out += sprintf(out, "%s%02x", dash ? "-" : "", (unsigned char)uuid->bytes[i]);
    }
}

/* Makes no context, which would take memory on a GPU that others are using. */
static CUresult query_device(Device *device, int ordinal) {
    CUdevice handle;
    CUuuid uuid;
    CUresult status = cuDeviceGet(&handle, ordinal);
    if (!status) status = cuDeviceGetName(device->name, sizeof device->name - 1, handle);
    if (!status)
        status = cuDeviceGetAttribute(&device->major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                      handle);
    if (!status)
        status = cuDeviceGetAttribute(&device->minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                                      handle);
    if (!status) status = cuDeviceTotalMem(&device->memory, handle);
    if (!status) status = cuDeviceGetUuid(&uuid, handle);
    if (!status) format_uuid(device->uuid, &uuid);
    return status;
}

void inspect_driver(Report *report) {
    report->version = cuload_driver_version();
    report->entry_points = sizeof entry_points / sizeof *entry_points;
    for (int i = 0; i < report->entry_points; i++)
        if (!cuload_has(entry_points[i].symbol)) APPEND(report->missing, entry_points[i]);

    int count = 0;
    report->init_status = cuInit(0);
    if (report->init_status == CUDA_SUCCESS) report->init_status = cuDeviceGetCount(&count);
    for (int i = 0; i < count; i++) {
        Device device = {0};
        device.status = query_device(&device, i);
        APPEND(report->devices, device);
    }
}
