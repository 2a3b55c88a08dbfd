/* Valid arguments for the driver's entry points, as arguments.toml names them.
 *
 * A `the_` object is shared: by the whole process, or until settle() if it is a graph, a part of
 * one or a link. A `new_` object is the caller's to destroy or leak. Over a driver that writes no
 * outputs, every handle is still other than NULL.
 */
#ifndef OBJECTS_H
#define OBJECTS_H

#include "cuload.h"

enum { GRANULE = 2 << 20 };

/* What a handle is until the driver has set it. */
#define PLACEHOLDER(type) (type)(uintptr_t) 256

#define ONE_THREAD                                                                                 \
    .gridDimX = 1, .gridDimY = 1, .gridDimZ = 1, .blockDimX = 1, .blockDimY = 1, .blockDimZ = 1

#define A_COPY                                                                                     \
    .srcMemoryType = CU_MEMORYTYPE_HOST, .dstMemoryType = CU_MEMORYTYPE_DEVICE,                    \
    .dstDevice = device(), .WidthInBytes = 64, .Height = 1, .Depth = 1

#define FROM_HOST .srcHost = host()

#define AN_UNMAPPING .memOperationType = CU_MEM_OPERATION_TYPE_UNMAP, .deviceBitMask = 1

#define A_BATCH_COPY .extent = {16, 1, 1}, .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM

/* Undoes what a call left behind and waits for the device. Anything but success means that the
 * context is spoilt. */
CUresult settle(void);

void ignore(void);
int no_vdpau(void);
size_t no_shared_memory(int block_size);

void *scratch(void); /* Zeroed, and good until settle(). */
void *host(void);
void *new_page(void);
void *new_pinned(void);
void *new_registered(void);
CUdeviceptr device(void);
CUdeviceptr new_device(void);
CUdeviceptr new_managed(void); /* One page. */
CUdeviceptr a_zero(void);

CUcontext the_context(void);
CUcontext new_context(void);
const char *the_bus_id(void);
CUuuid the_export_table_id(void);
CUdevResource the_multiprocessors(void);
CUdevResourceDesc new_resource_desc(void);
CUgreenCtx the_green_context(void);
CUgreenCtx new_green_context(void);
CUasyncCallbackHandle new_async_callback(void);
CUlogsCallbackHandle new_logs_callback(void);
CUlogIterator a_log_position(void);
CUcoredumpCallbackHandle new_start_callback(void);
CUcoredumpCallbackHandle new_complete_callback(void);

CUstream the_stream(void);
CUstream new_stream(void);
CUstream the_capture(CUgraph into);
CUevent the_event(void);
CUevent new_event(unsigned flags);
CUstreamBatchMemOpParams *a_write(void);
CUexternalSemaphore
new_semaphore(void); /* Vulkan's timeline at zero, so a wait for zero is over. */

const char *ptx(void);
size_t ptx_size(void);
const char *ptx_file(void);
CUmodule the_module(void);
CUmodule the_texture_module(void);
CUmodule new_module(void);
CUfunction the_function(void);
CUfunction the_prepared_function(void);
CUlibrary the_library(void);
CUlibrary new_library(void);
CUlibrary the_managed_library(void);
CUkernel the_kernel(void);
CUlinkState the_link(void);
CUlinkState new_link(void);
void **the_parameters(void);
const char **one_name(void);
CUlaunchAttribute *one_cluster(void);

CUarray the_array(void);
CUarray the_row(void);
CUarray the_planar_array(void);
CUarray new_array(CUarray_format format, unsigned channels, unsigned flags);
CUmipmappedArray the_mipmap(void);
CUmipmappedArray new_mipmap(unsigned flags);
CUtexref new_texref(void);
CUtexref new_texref_of(CUresourcetype type);
CUtexref the_module_texref(void);
CUfunction the_texture_function(void);
CUsurfref the_surfref(void);
CUDA_RESOURCE_VIEW_DESC a_view(void);
CUtexObject new_texture(void);
CUsurfObject new_surface(void);
CUtensorMap a_tensor_map(void);

const CUmemAccessDesc *full_access(void);
CUmemGenericAllocationHandle the_allocation(void);
CUdeviceptr the_mapping(void);
intptr_t new_allocation_fd(void);
CUDA_EXTERNAL_MEMORY_HANDLE_DESC an_external_memory_desc(void);
CUexternalMemory new_external_memory(void);
CUmemoryPool the_pool(void);
CUmemoryPool the_default_pool(void);
CUmemoryPool the_imported_pool(void);
CUmemoryPool new_pool(void);
intptr_t new_pool_fd(void);
CUdeviceptr new_pooled(void);
CUmemPoolPtrExportData an_exported_pointer(void);

CUgraph the_graph(void); /* A node of each common type, and one edge: from kernel to copy. */
CUgraph the_child_graph(void);
CUgraph new_graph(void);
CUgraph new_clone(void);
CUgraphNode the_node(CUgraphNodeType type);
CUgraphExec the_exec(void);
CUgraphExec the_exec_with(CUgraphNodeType type);
CUgraphExec new_exec(void);
CUgraphConditionalHandle new_condition(void);
CUdeviceptr new_graph_memory(void);
CUuserObject new_user_object(void);
CUuserObject new_owned_object(void);

#endif
