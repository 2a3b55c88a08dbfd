import static cuload.CudaPerThread.*;
import static cuload.Cuload.check;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import cuload.CUDA_MEMCPY2D;
import cuload.CUhostFn;
import cuload.CUmemLocation;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** For {@code make test-gpu}. The example uses the legacy stream, and the rest the per-thread one. */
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
