import static java.lang.foreign.MemorySegment.NULL;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import cuload.CUDA_HOST_NODE_PARAMS;
import cuload.CUDA_MEMCPY2D;
import cuload.CUgraphRecaptureCallback;
import cuload.CUhostFn;
import cuload.CUlaunchAttribute;
import cuload.CUoccupancyB2DSize;
import cuload.CUtensorMap;
import cuload.Cuda;
import java.lang.foreign.Arena;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SegmentAllocator;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Structs and callbacks, which need no driver. Facts.java holds the layouts to the C compiler. */
@SuppressWarnings("restricted")
class TypesTest {
    private final Arena arena = Arena.ofAuto();

    @Test
    void everyTensorMapIsAlignedTo128() {
        for (int i = 0; i < 1000; i++) {
            assertEquals(0, CUtensorMap.allocate(arena).segment().address() % 128);
            assertEquals(0, CUtensorMap.at(CUtensorMap.allocateArray(arena, 3), i % 3).segment().address() % 128);
        }
    }

    @Test
    void structIsZeroedWhateverTheAllocator() {
        var dirty = SegmentAllocator.slicingAllocator(arena.allocate(256, 8).fill((byte) -1));
        assertEquals(0, CUDA_MEMCPY2D.allocate(dirty).srcXInBytes());
    }

    @Test
    void nestedViewsShareTheMemoryOfTheirArray() {
        MemorySegment attributes = CUlaunchAttribute.allocateArray(arena, 2);
        CUlaunchAttribute second = CUlaunchAttribute.at(attributes, 1);
        second.id(Cuda.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).value().clusterDim().x(2).y(1).z(1);
        assertEquals(2, CUlaunchAttribute.at(attributes, 1).value().clusterDim().x());
        assertEquals(0, CUlaunchAttribute.at(attributes, 0).value().clusterDim().x());
        assertThrows(IndexOutOfBoundsException.class, () -> CUlaunchAttribute.at(attributes, 2));
    }

    @Test
    void structKeepsItsSegmentsForAsLongAsItLives() {
        CUDA_MEMCPY2D copy = CUDA_MEMCPY2D.allocate(Arena.ofAuto()).srcHost(Arena.ofAuto().allocate(5));
        var rows = new WeakReference<Object>(copy.srcHost().scope());
        MemorySegment[] struct = {copy.segment()};
        copy = null;
        System.gc();
        assertEquals(5, new CUDA_MEMCPY2D(struct[0]).srcHost().byteSize());
        struct[0] = null;
        Garbage.awaitEnd(rows);
    }

    @Test
    void structThatPointsIntoItsOwnArenaDoesNotKeepThat() {
        Arena own = Arena.ofAuto();
        assertEquals(5, CUDA_MEMCPY2D.allocate(own).srcHost(own.allocate(5)).srcHost().byteSize());
        assertEquals(5, viewIn(own).srcHost(own.allocate(5)).srcHost().byteSize());
        var scope = new WeakReference<Object>(own.scope());
        own = null;
        Garbage.awaitEnd(scope);
    }

    @Test
    void structsThatPointAtEachOtherLastAsLongAsEitherDoes() {
        CUDA_MEMCPY2D one = CUDA_MEMCPY2D.allocate(Arena.ofAuto());
        one.srcHost(CUDA_MEMCPY2D.allocate(Arena.ofAuto()).srcHost(one.segment()).Height(3).segment());
        var other = new WeakReference<Object>(one.srcHost().scope());
        Garbage.assertKept(other);
        assertEquals(3, new CUDA_MEMCPY2D(one.srcHost()).Height());
        one = null;
        Garbage.awaitEnd(other);
    }

    @Test
    void arenasWhoseStructsPointIntoEachOtherEnd() {
        Arena[] arenas = {Arena.ofAuto(), Arena.ofAuto()};
        var scopes = List.of(new WeakReference<>(arenas[0].scope()), new WeakReference<>(arenas[1].scope()));
        CUDA_MEMCPY2D.allocate(arenas[0]).srcHost(arenas[1].allocate(5));
        CUDA_MEMCPY2D last = CUDA_MEMCPY2D.allocate(arenas[1]).srcHost(arenas[0].allocate(6));
        arenas = null;
        scopes.forEach(Garbage::assertKept);
        assertEquals(6, last.srcHost().byteSize());
        last = null;
        scopes.forEach(Garbage::awaitEnd);
    }

    @Test
    void viewThatWouldCloseACycleOfArenasDoesNotKeepItsTargetAndSaysIfThatHasEnded() {
        Arena[] arenas = {Arena.ofAuto(), Arena.ofAuto(), Arena.ofAuto()};
        var first = new WeakReference<>(arenas[0].scope());
        var third = new WeakReference<>(arenas[2].scope());
        viewIn(arenas[0]).srcHost(arenas[1].allocate(5));
        viewIn(arenas[1]).srcHost(arenas[2].allocate(5));
        CUDA_MEMCPY2D[] last = {viewIn(arenas[2]).srcHost(arenas[0].allocate(6))};
        System.gc();
        assertEquals(6, last[0].srcHost().byteSize());
        Arrays.fill(arenas, null);
        Garbage.awaitEnd(first);
        assertThrows(IllegalStateException.class, () -> last[0].srcHost());
        last[0] = null;
        Garbage.awaitEnd(third);
    }

    @Test
    void pointerThatHasBeenReplacedIsNoPartOfACycle() {
        Arena[] arenas = {Arena.ofAuto(), Arena.ofAuto()};
        viewIn(arenas[0]).srcHost(arenas[1].allocate(5)).srcHost(NULL);
        CUDA_MEMCPY2D last = viewIn(arenas[1]).srcHost(arenas[0].allocate(6));
        Arrays.fill(arenas, null);
        System.gc();
        assertEquals(6, last.srcHost().byteSize());
    }

    @Test
    void viewOverAByteBufferTakesOnlyBareAddresses() {
        var copy = new CUDA_MEMCPY2D(MemorySegment.ofBuffer(ByteBuffer.allocateDirect(256)));
        assertEquals(8, copy.Height(2).srcHost(MemorySegment.ofAddress(8)).srcHost().address());
        assertThrows(IllegalArgumentException.class, () -> copy.srcHost(arena.allocate(5)));
        assertEquals(8, copy.srcHost().address());
    }

    @Test
    void byteBufferMayBeATargetOrComeFromAnArena() {
        MemorySegment buffer = MemorySegment.ofBuffer(ByteBuffer.allocateDirect(5));
        var copy = new CUDA_MEMCPY2D(MemorySegment.ofBuffer(arena.allocate(256, 8).asByteBuffer()));
        assertEquals(5, copy.srcHost(buffer).srcHost().byteSize());
    }

    @Test
    void viewOverPlainAutomaticMemoryRefusesWhatCouldKeepItsArena() {
        Arena[] own = {Arena.ofAuto()};
        var scope = new WeakReference<>(own[0].scope());
        assertRefusesCallbackThatKeeps(own[0]);
        own[0] = null;
        Garbage.awaitEnd(scope);
    }

    private static void assertRefusesCallbackThatKeeps(Arena own) {
        MemorySegment callback = CUhostFn.allocate(own, data -> own.allocate(1));
        var plain = new CUDA_HOST_NODE_PARAMS(own.allocate(CUDA_HOST_NODE_PARAMS.LAYOUT));
        assertThrows(IllegalArgumentException.class, () -> plain.fn(callback));
        assertEquals(0, plain.fn().address());
        MemorySegment keeping = CUDA_HOST_NODE_PARAMS.allocate(Arena.ofAuto()).fn(callback).segment();
        assertThrows(IllegalArgumentException.class, () -> viewIn(own).srcHost(keeping));
    }

    private static CUDA_MEMCPY2D viewIn(Arena arena) {
        return new CUDA_MEMCPY2D(arena.allocate(CUDA_MEMCPY2D.LAYOUT));
    }

    @Test
    void callbackGetsItsArgumentsAndGivesItsResult() throws Throwable {
        MemorySegment stub = CUoccupancyB2DSize.allocate(Arena.global(), blockSize -> (long) blockSize << 32);
        var call = Linker.nativeLinker().downcallHandle(stub, CUoccupancyB2DSize.DESCRIPTOR);
        assertEquals(3L << 32, (long) call.invokeExact(3));
    }

    @Test
    void exceptionInACallbackGoesToTheThreadsHandlerAndFailsIt() throws Throwable {
        List<String> reported = new ArrayList<>();
        Thread.currentThread().setUncaughtExceptionHandler((thread, thrown) -> {
            reported.add(thrown.getMessage());
            throw new IllegalStateException("the handler fails too");
        });
        MemorySegment stub = CUgraphRecaptureCallback.allocate(arena, (data, node, before, after, status) -> {
            throw new IllegalStateException(before.byteSize() + " " + after.byteSize());
        });
        var call = Linker.nativeLinker().downcallHandle(stub, CUgraphRecaptureCallback.DESCRIPTOR);
        int result = (int) call.invokeExact(0L, 0L, arena.allocate(256), NULL, 0);
        Thread.currentThread().setUncaughtExceptionHandler(null);
        assertEquals(Cuda.CUDA_ERROR_UNKNOWN, result);
        assertEquals(List.of("256 0"), reported);
    }
}
