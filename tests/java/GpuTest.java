import static cuload.CudaPerThread.*;
import static cuload.Cuload.check;
import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import cuload.CUDA_MEMCPY2D;
import cuload.CUDA_MEMCPY3D;
import cuload.CU_DEV_SM_RESOURCE_GROUP_PARAMS;
import cuload.CUdevResource;
import cuload.CUgraphNodeParams;
import cuload.CUhostFn;
import cuload.CUmemLocation;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** For {@code make test-gpu}. The example uses the legacy stream, and the rest the per-thread one. */
@SuppressWarnings("restricted")
class GpuTest {
    private final Arena arena = Arena.global();
    private final MemorySegment out = arena.allocate(8, 8);

    @BeforeEach
    void useTheFirstGpu() {
        check(cuInit(0));
        check(cuDevicePrimaryCtxRetain(out, 0));
        check(cuCtxSetCurrent(out.get(JAVA_LONG, 0)));
    }

    @Test
    void exampleVerifiesItsGraph() {
        Graph.squareInGraph(arena, out);
    }

    @Test
    void copyIsDescribedByAStruct() {
        check(cuMemAlloc(out, 8));
        long onDevice = out.get(JAVA_LONG, 0);
        check(cuMemsetD8(onDevice, (byte) 0xfe, 8));
        MemorySegment rows = arena.allocateFrom(JAVA_BYTE, new byte[] {1, 2, 3, 4});
        CUDA_MEMCPY2D copy = CUDA_MEMCPY2D.allocate(arena)
                .srcMemoryType(CU_MEMORYTYPE_HOST).srcHost(rows).srcPitch(2)
                .dstMemoryType(CU_MEMORYTYPE_DEVICE).dstDevice(onDevice).dstPitch(4)
                .WidthInBytes(2).Height(2);
        check(cuMemcpy2DUnaligned(copy.segment()));
        check(cuMemcpyDtoH(out, onDevice, 8));
        assertArrayEquals(new byte[] {1, 2, -2, -2, 3, 4, -2, -2}, out.toArray(JAVA_BYTE));
        check(cuMemFree(onDevice));
    }

    @Test
    void copyLargerThanItsSegmentIsRefused() {
        CUDA_MEMCPY2D copy = CUDA_MEMCPY2D.allocate(arena)
                .dstMemoryType(CU_MEMORYTYPE_HOST).dstHost(out).WidthInBytes(8).Height(2);
        assertThrows(IllegalArgumentException.class, () -> cuMemcpy2D(copy.segment()));
    }

    @Test
    void linkerTakesTextWithoutANulAndOnlyAWholeCubin() {
        MemorySegment text = arena.allocateFrom(Graph.SQUARE + "not PTX");
        check(cuLinkCreate(0, NULL, NULL, out));
        long linker = out.get(JAVA_LONG, 0);
        check(cuLinkAddData(linker, CU_JIT_INPUT_PTX, text, Graph.SQUARE.length(), NULL, 0, NULL, NULL));
        MemorySegment size = arena.allocate(JAVA_LONG);
        check(cuLinkComplete(linker, out, size));
        MemorySegment cubin = out.get(ADDRESS, 0).reinterpret(size.get(JAVA_LONG, 0));
        check(cuModuleLoadData(out, cubin));
        check(cuModuleUnload(out.get(JAVA_LONG, 0)));
        assertThrows(IllegalArgumentException.class,
                () -> cuLinkAddData(linker, CU_JIT_INPUT_CUBIN, cubin, cubin.byteSize() / 2, NULL, 0, NULL, NULL));
        check(cuLinkDestroy(linker));
    }

    @Test
    void readOnlyFileIsRegisteredAsInC(@TempDir Path folder) throws IOException {
        check(cuDeviceGetAttribute(out, CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED, 0));
        assumeTrue(out.get(JAVA_INT, 0) != 0, "needs a GPU that registers read-only memory");
        Path file = Files.write(folder.resolve("data"), new byte[4096]);
        try (FileChannel channel = FileChannel.open(file); Arena confined = Arena.ofConfined()) {
            MemorySegment mapped = channel.map(FileChannel.MapMode.READ_ONLY, 0, 4096, confined);
            check(cuMemHostRegister(mapped, 4096, CU_MEMHOSTREGISTER_READ_ONLY));
            check(cuMemHostUnregister(mapped.address()));
        }
    }

    @Test
    void splitOfResourcesNeedsNoResult() {
        assumeTrue(has("cuDevSmResourceSplit"), "needs a driver of CUDA 13.1");
        MemorySegment all = CUdevResource.allocate(arena).segment();
        check(cuDeviceGetDevResource(0, all, CU_DEV_RESOURCE_TYPE_SM));
        var group = CU_DEV_SM_RESOURCE_GROUP_PARAMS.allocate(arena);
        check(cuDevSmResourceSplit(NULL, 1, all, NULL, 0, group.segment()));
        assertNotEquals(0, group.smCount());
    }

    @Test
    void bodyOfAConditionalNodeIsPartOfItsGraph() {
        assumeTrue(has("cuGraphAddNode"), "needs a driver of CUDA 12.3");
        check(cuCtxGetCurrent(out));
        long context = out.get(JAVA_LONG, 0);
        check(cuMemAlloc(out, 8));
        long onDevice = out.get(JAVA_LONG, 0);
        check(cuGraphCreate(out, 0));
        long graph = out.get(JAVA_LONG, 0);
        check(cuGraphConditionalHandleCreate(out, graph, context, 1, CU_GRAPH_COND_ASSIGN_DEFAULT));
        CUgraphNodeParams node = CUgraphNodeParams.allocate(arena).type(CU_GRAPH_NODE_TYPE_CONDITIONAL);
        node.conditional().handle(out.get(JAVA_LONG, 0)).type(CU_GRAPH_COND_TYPE_IF).size(1).ctx(context);
        check(cuGraphAddNode(out, graph, NULL, NULL, 0, node.segment()));
        long body = node.conditional().phGraph_out().reinterpret(8).get(JAVA_LONG, 0);
        try (Arena confined = Arena.ofConfined()) {
            check(cuMemAllocHost(out, 8));
            MemorySegment pinned = out.get(ADDRESS, 0).reinterpret(8, confined, s -> cuMemFreeHost(s.address()));
            CUDA_MEMCPY3D copy = CUDA_MEMCPY3D.allocate(arena).srcMemoryType(CU_MEMORYTYPE_HOST).srcHost(pinned)
                    .dstMemoryType(CU_MEMORYTYPE_DEVICE).dstDevice(onDevice).WidthInBytes(8).Height(1).Depth(1);
            check(cuGraphAddMemcpyNode(out, body, NULL, 0, copy.segment(), context));
            check(cuGraphInstantiateWithFlags(out, graph, 0));
        }
        long executable = out.get(JAVA_LONG, 0);
        assertThrows(IllegalStateException.class, () -> cuGraphLaunch(executable, 0));
        check(cuGraphExecDestroy(executable));
        check(cuGraphDestroy(graph));
        check(cuMemFree(onDevice));
    }

    @Test
    void structPassesByValue() {
        check(cuMemAllocManaged(out, 4096, CU_MEM_ATTACH_GLOBAL));
        long managed = out.get(JAVA_LONG, 0);
        CUmemLocation host = CUmemLocation.allocate(arena).type(CU_MEM_LOCATION_TYPE_HOST);
        check(cuMemAdvise(managed, 4096, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, host));
        check(cuMemRangeGetAttribute(out, 4, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, managed, 4096));
        assertEquals(CU_DEVICE_CPU, out.get(JAVA_INT, 0));
        check(cuMemFree(managed));
    }

    @Test
    void hostFunctionRunsOnTheDriversThread() {
        AtomicLong seen = new AtomicLong();
        check(cuLaunchHostFunc(0, CUhostFn.allocate(arena, seen::set), 42));
        check(cuStreamSynchronize(0));
        assertEquals(42, seen.get());
    }

    @Test
    void logCallbackHearsOfAFailureInACallThatNeverBlocks() {
        assumeTrue(has("cuLogsRegisterCallback"), "needs a driver of CUDA 12.9");
        check(cuDeviceGet(out, 0));
        List<String> messages = Log.listen();
        assertEquals(CUDA_ERROR_INVALID_DEVICE, cuDeviceGet(out, 9999));
        assertFalse(messages.isEmpty());
    }
}
