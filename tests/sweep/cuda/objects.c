/* Results go unchecked here: an object that could not be made shows as a call that fails with
 * nothing zeroed, and the sweep draws no conclusion from such a call. */
#define _GNU_SOURCE
#define CUDA_ENABLE_DEPRECATED
#include "objects.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, SCRATCH_PAGES = 32, NODE_TYPES = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP + 1 };

/* Defines `type name parameters`, in which the statements fill `it`. */
#define NEW_OF(type, name, parameters, ...)                                                        \
    type name parameters {                                                                         \
        type it = PLACEHOLDER(type);                                                               \
        __VA_ARGS__;                                                                               \
        return it;                                                                                 \
    }
#define NEW(type, name, ...) NEW_OF(type, name, (void), __VA_ARGS__)

/* The same, but the statements run once. */
#define THE(type, name, ...)                                                                       \
    type name(void) {                                                                              \
        static type it;                                                                            \
        if (!it) {                                                                                 \
            it = PLACEHOLDER(type);                                                                \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        return it;                                                                                 \
    }

/* What lasts until settle(). */
static struct {
    int pages_used;
    CUgraph graph;
    CUgraphNode nodes[NODE_TYPES];
    CUgraphExec exec;
    CUlinkState link;
} step;

void ignore(void) {}

int no_vdpau(void) {
    return 1;
}

size_t no_shared_memory(int block_size) {
    (void)block_size;
    return 0;
}

void *scratch(void) {
    static _Alignas(PAGE) char pages[SCRATCH_PAGES][PAGE];
    return memset(pages[step.pages_used++ % SCRATCH_PAGES], 0, PAGE);
}

/* Plain memory */

NEW(void *, new_page, it = aligned_alloc(PAGE, PAGE))
NEW(void *, new_pinned, cuMemHostAlloc(&it, 1 << 16, CU_MEMHOSTALLOC_DEVICEMAP))
NEW(void *, new_registered, it = new_page(); cuMemHostRegister(it, PAGE, 0))
THE(void *, host, it = new_pinned())
NEW(CUdeviceptr, new_device, cuMemAlloc(&it, GRANULE))
THE(CUdeviceptr, device, it = new_device())
NEW(CUdeviceptr, new_managed, cuMemAllocManaged(&it, PAGE, CU_MEM_ATTACH_GLOBAL))
THE(CUdeviceptr, a_zero, it = new_device(); cuMemsetD8(it, 0, PAGE); cuCtxSynchronize())

/* Contexts */

THE(CUcontext, the_context, cuDevicePrimaryCtxRetain(&it, 0))
NEW(CUcontext, new_context, cuCtxCreate(&it, NULL, 0, 0))
THE(const char *, the_bus_id, static char id[32]; cuDeviceGetPCIBusId(id, sizeof id, 0); it = id)
NEW(CUdevResourceDesc, new_resource_desc, CUdevResource all = the_multiprocessors();
    cuDevResourceGenerateDesc(&it, &all, 1))
NEW(CUgreenCtx, new_green_context,
    cuGreenCtxCreate(&it, new_resource_desc(), 0, CU_GREEN_CTX_DEFAULT_STREAM))
THE(CUgreenCtx, the_green_context, it = new_green_context())
NEW(CUasyncCallbackHandle, new_async_callback,
    cuDeviceRegisterAsyncNotification(0, (CUasyncCallback)ignore, NULL, &it))
NEW(CUlogsCallbackHandle, new_logs_callback,
    cuLogsRegisterCallback((CUlogsCallback)ignore, NULL, &it))
NEW(CUcoredumpCallbackHandle, new_start_callback,
    cuCoredumpRegisterStartCallback((CUcoredumpStatusCallback)ignore, NULL, &it))
NEW(CUcoredumpCallbackHandle, new_complete_callback,
    cuCoredumpRegisterCompleteCallback((CUcoredumpStatusCallback)ignore, NULL, &it))
/* The failing call leaves a line in the log. */
NEW(CUlogIterator, a_log_position, cuLogsCurrent(&it, 0); cuCtxSetLimit(CU_LIMIT_MAX, 0))

CUdevResource the_multiprocessors(void) {
    CUdevResource all = {0};
    cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM);
    return all;
}

/* The first table that the CUDA runtime asks for. */
CUuuid the_export_table_id(void) {
    CUuuid id;
    memcpy(&id, "\x6b\xd5\xfb\x6c\x5b\xf4\xe7\x4a\x89\x87\xd9\x39\x12\xfd\x9d\xf9", sizeof id);
    return id;
}

/* Streams */

NEW(CUstream, new_stream, cuStreamCreate(&it, CU_STREAM_NON_BLOCKING))
THE(CUstream, the_stream, it = new_stream())
NEW_OF(CUevent, new_event, (unsigned flags), cuEventCreate(&it, flags))

/* Recorded afresh, because a call may have put it in a capture or a graph. */
CUevent the_event(void) {
    static CUevent it;
    if (!it) it = new_event(0);
    cuEventRecord(it, CU_STREAM_LEGACY);
    cuEventSynchronize(it);
    return it;
}

CUstream the_capture(CUgraph into) {
    const CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (into)
        cuStreamBeginCaptureToGraph(the_stream(), into, NULL, NULL, 0, mode);
    else
        cuStreamBeginCapture(the_stream(), mode);
    return the_stream();
}

CUstreamBatchMemOpParams *a_write(void) {
    CUstreamBatchMemOpParams *it = scratch();
    it->writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
    it->writeValue.address = device();
    return it;
}

/* Code */

#define PTX_HEADER ".version 7.0\n.target sm_75\n.address_size 64\n"

const char *ptx(void) {
    return PTX_HEADER ".visible .global .u32 variable;\n"
                      ".visible .entry kernel(.param .u64 unused) { ret; }\n";
}

size_t ptx_size(void) {
    return strlen(ptx()) + 1;
}

const char *ptx_file(void) {
    static char path[32];
    if (!*path) {
        int file = memfd_create("ptx", 0);
        dprintf(file, "%s", ptx());
        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    }
    return path;
}

NEW(CUmodule, new_module, cuModuleLoadData(&it, ptx()))
THE(CUmodule, the_module, it = new_module())
THE(CUmodule, the_texture_module,
    cuModuleLoadData(&it, PTX_HEADER ".visible .global .texref texture;\n"
                                     ".visible .global .surfref surface;\n"
                                     ".visible .entry fetch(.param .u64 out) {\n"
                                     ".reg .f32 t<4>; .reg .u64 to; ld.param.u64 to, [out];\n"
                                     "tex.2d.v4.f32.s32 {t0, t1, t2, t3}, [texture, {0, 0}];\n"
                                     "st.f32 [to], t0; ret; }\n"))
THE(CUfunction, the_texture_function, cuModuleGetFunction(&it, the_texture_module(), "fetch"))
THE(CUfunction, the_function, cuModuleGetFunction(&it, the_module(), "kernel"))
NEW(CUfunction, the_prepared_function, it = the_function(); cuFuncSetBlockShape(it, 1, 1, 1);
    cuParamSetSize(it, sizeof(CUdeviceptr)))
static NEW_OF(CUlibrary, library_of, (const char *code),
              cuLibraryLoadData(&it, code, NULL, NULL, 0, NULL, NULL,
                                0)) NEW(CUlibrary, new_library, it = library_of(ptx()))
    THE(CUlibrary, the_managed_library,
        it = library_of(PTX_HEADER ".visible .global .attribute(.managed) .u32 variable;\n"))
        THE(CUlibrary, the_library, it = new_library())
            THE(CUkernel, the_kernel, cuLibraryGetKernel(&it, the_library(), "kernel"))
                NEW(CUlinkState, new_link, cuLinkCreate(0, NULL, NULL, &it))
                    NEW(void **, the_parameters, it = (void **)scratch(); *it = scratch())
                        NEW(const char **, one_name, it = (const char **)scratch(); *it = "outside")

                            CUlinkState the_link(void) {
    return step.link = new_link();
}

CUlaunchAttribute *one_cluster(void) {
    CUlaunchAttribute *it = scratch();
    *it = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                              .value.clusterDim = {1, 1, 1}};
    return it;
}

/* Arrays and textures */

#define SQUARE(format, channels, flags)                                                            \
    &(CUDA_ARRAY3D_DESCRIPTOR) {                                                                   \
        256, 256, 0, format, channels, flags                                                       \
    }
#define OVER_THE_ARRAY                                                                             \
    &(CUDA_RESOURCE_DESC) {                                                                        \
        .resType = CU_RESOURCE_TYPE_ARRAY, .res.array.hArray = the_array()                         \
    }

NEW_OF(CUarray, new_array, (CUarray_format format, unsigned channels, unsigned flags),
       cuArray3DCreate(&it, SQUARE(format, channels, flags)))
NEW_OF(CUmipmappedArray, new_mipmap, (unsigned flags),
       cuMipmappedArrayCreate(&it, SQUARE(CU_AD_FORMAT_FLOAT, 1, flags), 1))
THE(CUarray, the_array, it = new_array(CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST))
THE(CUarray, the_row, cuArrayCreate(&it, &(CUDA_ARRAY_DESCRIPTOR){256, 0, CU_AD_FORMAT_FLOAT, 1}))
THE(CUarray, the_planar_array, it = the_array();
    cuArray3DCreate(&it, SQUARE(CU_AD_FORMAT_NV12, 3,
                                CUDA_ARRAY3D_VIDEO_ENCODE_DECODE | CUDA_ARRAY3D_SURFACE_LDST)))
THE(CUmipmappedArray, the_mipmap, it = new_mipmap(0))
NEW(CUtexref, new_texref, cuTexRefCreate(&it))
THE(CUtexref, the_module_texref, cuModuleGetTexRef(&it, the_texture_module(), "texture");
    cuTexRefSetArray(it, the_array(), CU_TRSA_OVERRIDE_FORMAT))
THE(CUsurfref, the_surfref, cuModuleGetSurfRef(&it, the_texture_module(), "surface");
    cuSurfRefSetArray(it, the_array(), 0))
NEW(CUtexObject, new_texture, CUDA_RESOURCE_VIEW_DESC view = a_view();
    cuTexObjectCreate(&it, OVER_THE_ARRAY, scratch(), &view))
NEW(CUsurfObject, new_surface, cuSurfObjectCreate(&it, OVER_THE_ARRAY))

CUtexref new_texref_of(CUresourcetype type) {
    CUtexref it = new_texref();
    if (type == CU_RESOURCE_TYPE_ARRAY)
        cuTexRefSetArray(it, the_array(), CU_TRSA_OVERRIDE_FORMAT);
    else if (type == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY)
        cuTexRefSetMipmappedArray(it, the_mipmap(), CU_TRSA_OVERRIDE_FORMAT);
    else
        cuTexRefSetAddress(scratch(), it, device(), PAGE);
    return it;
}

CUDA_RESOURCE_VIEW_DESC a_view(void) {
    return (CUDA_RESOURCE_VIEW_DESC){
        .format = CU_RES_VIEW_FORMAT_FLOAT_1X32, .width = 256, .height = 256};
}

CUtensorMap a_tensor_map(void) {
    CUtensorMap it = {0};
    cuTensorMapEncodeTiled(&it, 0, 1, (void *)device(), (cuuint64_t[]){64}, scratch(),
                           (cuuint32_t[]){16}, (cuuint32_t[]){1}, 0, 0, 0, 0);
    return it;
}

/* Virtual memory and pools */

#define FD_HANDLE CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
#define ON_DEVICE .location.type = CU_MEM_LOCATION_TYPE_DEVICE

const CUmemAccessDesc *full_access(void) {
    static const CUmemAccessDesc it = {ON_DEVICE, .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return &it;
}

THE(CUmemGenericAllocationHandle, the_allocation,
    cuMemCreate(&it, GRANULE,
                &(CUmemAllocationProp){CU_MEM_ALLOCATION_TYPE_PINNED, FD_HANDLE, ON_DEVICE}, 0))
THE(CUdeviceptr, the_mapping, cuMemAddressReserve(&it, GRANULE, 0, 0, 0);
    cuMemMap(it, GRANULE, 0, the_allocation(), 0); cuMemSetAccess(it, GRANULE, full_access(), 1))
NEW(intptr_t, new_allocation_fd, cuMemExportToShareableHandle(&it, the_allocation(), FD_HANDLE, 0))
NEW(CUexternalMemory, new_external_memory,
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC desc = an_external_memory_desc();
    cuImportExternalMemory(&it, &desc))
NEW(CUmemoryPool, new_pool,
    cuMemPoolCreate(&it, &(CUmemPoolProps){CU_MEM_ALLOCATION_TYPE_PINNED, FD_HANDLE, ON_DEVICE}))
THE(CUmemoryPool, the_pool, it = new_pool())
THE(CUmemoryPool, the_default_pool, cuDeviceGetDefaultMemPool(&it, 0))
NEW(intptr_t, new_pool_fd, cuMemPoolExportToShareableHandle(&it, the_pool(), FD_HANDLE, 0))
THE(CUmemoryPool, the_imported_pool,
    cuMemPoolImportFromShareableHandle(&it, (void *)new_pool_fd(), FD_HANDLE, 0))
NEW(CUdeviceptr, new_pooled, the_imported_pool();
    cuMemAllocFromPoolAsync(&it, PAGE, the_pool(), the_stream()); cuStreamSynchronize(the_stream()))

CUDA_EXTERNAL_MEMORY_HANDLE_DESC an_external_memory_desc(void) {
    return (CUDA_EXTERNAL_MEMORY_HANDLE_DESC){.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
                                              .handle.fd = (int)new_allocation_fd(),
                                              .size = GRANULE};
}

CUmemPoolPtrExportData an_exported_pointer(void) {
    CUmemPoolPtrExportData it = {0};
    cuMemPoolExportPointer(&it, new_pooled());
    return it;
}

/* Graphs */

NEW(CUgraph, new_graph, cuGraphCreate(&it, 0))
NEW(CUgraph, new_clone, cuGraphClone(&it, the_graph()))
THE(CUgraph, the_child_graph, it = new_graph(); cuGraphAddEmptyNode(scratch(), it, NULL, 0))
NEW(CUgraphExec, new_exec, cuGraphInstantiate(&it, the_graph(), 0))
NEW(CUuserObject, new_user_object,
    cuUserObjectCreate(&it, NULL, (CUhostFn)ignore, 2, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC))
NEW(CUuserObject, new_owned_object, it = new_user_object();
    cuGraphRetainUserObject(the_graph(), it, 1, 0))

CUgraphExec the_exec(void) {
    return step.exec = new_exec();
}

CUgraphExec the_exec_with(CUgraphNodeType type) {
    the_node(type);
    return the_exec();
}

NEW(CUgraphConditionalHandle, new_condition,
    cuGraphConditionalHandleCreate(&it, the_graph(), the_context(), 0, 0))

static void add_node(CUgraphNodeParams *params, const CUgraphNode *after) {
    CUgraphNode *node = &step.nodes[params->type];
    *node = scratch();
    cuGraphAddNode(node, the_graph(), after, NULL, after != NULL, params);
}

#define ADD(kind, after, ...)                                                                      \
    add_node(&(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_##kind, __VA_ARGS__}, after)

CUgraph the_graph(void) {
    if (step.graph) return step.graph;
    step.graph = new_graph();
    CUcontext context = the_context();
    CUevent event = the_event();
    ADD(KERNEL, NULL,
        .kernel = {ONE_THREAD, .func = the_function(), .kernelParams = the_parameters()});
    ADD(MEMCPY, &step.nodes[CU_GRAPH_NODE_TYPE_KERNEL],
        .memcpy = {.copyCtx = context, .copyParams = {A_COPY, FROM_HOST}});
    ADD(MEMSET, NULL,
        .memset = {.dst = device(), .elementSize = 1, .width = 64, .height = 1, .ctx = context});
    ADD(HOST, NULL, .host.fn = (CUhostFn)ignore);
    ADD(GRAPH, NULL, .graph.graph = the_child_graph());
    ADD(WAIT_EVENT, NULL, .eventWait.event = event);
    ADD(EVENT_RECORD, NULL, .eventRecord.event = event);
    ADD(BATCH_MEM_OP, NULL, .memOp = {.ctx = context, .count = 1, .paramArray = a_write()});
    return step.graph;
}

CUdeviceptr new_graph_memory(void) {
    CUgraphNodeParams params = {
        .type = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
        .alloc = {.poolProps = {CU_MEM_ALLOCATION_TYPE_PINNED, ON_DEVICE}, .bytesize = PAGE}};
    add_node(&params, NULL);
    return params.alloc.dptr;
}

static void add_semaphore_node(CUgraphNodeType type) {
    CUexternalSemaphore semaphore = new_semaphore();
    if (type == CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT)
        ADD(EXT_SEMAS_WAIT, NULL, .extSemWait = {&semaphore, scratch(), 1});
    else
        ADD(EXT_SEMAS_SIGNAL, NULL, .extSemSignal = {&semaphore, scratch(), 1});
}

/* Some nodes are added on demand: semaphores need Vulkan, and a graph that allocates or frees
 * cannot be cloned. */
CUgraphNode the_node(CUgraphNodeType type) {
    the_graph();
    if (step.nodes[type]) return step.nodes[type];
    if (type == CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT || type == CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL)
        add_semaphore_node(type);
    else
        ADD(MEM_FREE, &step.nodes[CU_GRAPH_NODE_TYPE_MEM_ALLOC], .free.dptr = new_graph_memory());
    return step.nodes[type];
}

static void end_capture(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUgraph captured = NULL;
    cuStreamIsCapturing(stream, &status);
    if (status == CU_STREAM_CAPTURE_STATUS_NONE) return;
    /* A capture that ends in failure takes its graph with it. */
    if (cuStreamEndCapture(stream, &captured) != CUDA_SUCCESS) step.graph = NULL;
}

CUresult settle(void) {
    CUcontext current = NULL;
    cuCtxGetCurrent(&current);
    if (current && current != the_context()) cuCtxDestroy(current);
    cuCtxSetCurrent(the_context());
    end_capture(the_stream());
    end_capture(CU_STREAM_PER_THREAD);
    CUresult health = cuCtxSynchronize();
    if (step.exec) cuGraphExecDestroy(step.exec);
    if (step.graph) cuGraphDestroy(step.graph);
    if (step.link) cuLinkDestroy(step.link);
    memset(&step, 0, sizeof step);
    return health;
}
