import static cuload.Cuda.*;
import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cuload.CUDA_MEMCPY2D;
import cuload.Cuload;
import cuload.Symbols;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntSupplier;
import java.util.function.ToIntFunction;
import org.junit.jupiter.api.Test;

/** What is asked of a segment, over the recording fake driver. */
class SegmentTest {
    private final Arena arena = Arena.ofAuto();
    private final MemorySegment out = arena.allocate(1024, 128);

    @Test
    void fixedSizesAreExact() {
        needs(4, "device", s -> cuDeviceGet(s, 0));
        needs(8, "dptr", s -> cuMemAlloc(s, 1));
        needs(4, "dptr", s -> Symbols.cuMemAlloc(s, 1));
        needs(8, "luid", s -> cuDeviceGetLuid(s, out, 0));
        needs(16, "uuid", s -> cuDeviceGetUuid(s, 0));
        needs(8, "pStr", s -> cuGetErrorName(0, s));
    }

    @Test
    void lengthsComeFromOtherArguments() {
        needs(100, "srcHost", s -> cuMemcpyHtoD(1, s, 100));
        needs(20, "name", s -> cuDeviceGetName(s, 20, 0));
        needs(3 * 8, "dependencies", s -> cuGraphAddEmptyNode(out, 1, s, 3));
        needs(5 * 8, "nodes", s -> cuGraphGetNodes(1, s, arena.allocateFrom(JAVA_LONG, 5)));
        needs(2 * 8, "globalStrides", s -> cuTensorMapEncodeTiled(out, 0, 3, 16, out, s, out, out, 0, 0, 0, 0));
    }

    @Test
    void lengthMayBeAQuotientRoundedUp() {
        needs(2 * 8, "location_out", s -> cuMemGetLocationInfo(1, 8192, 4096, 4096, s));
        needs(3 * 8, "location_out", s -> cuMemGetLocationInfo(1, 8193, 4096, 4096, s));
        reaches(() -> cuMemGetLocationInfo(1, 8192, 0, 0, out));
    }

    @Test
    void attributeIsAsLargeAsItsSelectorSays() {
        needs(4, "data", s -> cuPointerGetAttribute(s, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 1));
        needs(8, "data", s -> cuPointerGetAttribute(s, CU_POINTER_ATTRIBUTE_CONTEXT, 1));
        reaches(() -> cuPointerGetAttribute(bytes(1), 9999, 1));
    }

    @Test
    void countIsCheckedBeforeItIsRead() {
        refused("numNodes needs 8 bytes", () -> cuGraphGetNodes(1, out, bytes(4)));
    }

    @Test
    void nullArrayNeedsNoLength() {
        reaches(() -> cuGraphGetNodes(1, NULL, arena.allocateFrom(JAVA_LONG, -1)));
    }

    @Test
    void negativeAndOverflowingCountsAreRefused() {
        refused("negative length -1", () -> cuMemcpyHtoD(1, out, -1));
        refused("negative length -1", () -> cuDeviceGetName(out, -1, 0));
        refused("needs 4294967295 bytes", () -> Symbols.cuMemcpyHtoD(1, out, -1));
        refused("needs 2305843009213693952 x 8 bytes", () -> cuGraphAddEmptyNode(out, 1, out, 1L << 61));
    }

    @Test
    void readOnlyMemoryServesOnlyAsInput() {
        refused("dstHost is read-only", () -> cuMemcpyDtoH(out.asReadOnly(), 1, 8));
        reaches(() -> cuMemcpyHtoD(1, out.asReadOnly(), 8));
        reaches(() -> cuMemHostRegister(out.asReadOnly(), 8, CU_MEMHOSTREGISTER_READ_ONLY));
    }

    @Test
    void heapMemoryAndNullReferencesAreRefusedByName() {
        refused("cuDeviceGet: device is on the Java heap", () -> cuDeviceGet(MemorySegment.ofArray(new int[1]), 0));
        var thrown = assertThrows(NullPointerException.class, () -> cuDeviceGet(null, 0));
        assertTrue(thrown.getMessage().startsWith("cuDeviceGet: device is null"));
    }

    @Test
    void memoryConfinedToAnotherThreadIsRefused() {
        MemorySegment theirs = CompletableFuture.supplyAsync(() -> Arena.ofConfined().allocate(8)).join();
        assertThrows(WrongThreadException.class, () -> cuDeviceGet(theirs, 0));
    }

    @Test
    void memoryServesUntilItsArenaIsClosed() {
        for (Arena each : List.of(Arena.ofConfined(), Arena.ofShared())) {
            MemorySegment segment = each.allocate(8);
            reaches(() -> cuDeviceGet(segment, 0));
            each.close();
            assertThrows(IllegalStateException.class, () -> cuDeviceGet(segment, 0));
            assertThrows(IllegalStateException.class, () -> cuMemAlloc(segment, 1));
        }
    }

    @Test
    void textMustEndInsideItsSegment() {
        MemorySegment text = arena.allocateFrom("square");
        reaches(() -> cuModuleGetFunction(out, 1, text));
        refused("name has no terminating NUL", () -> cuModuleGetFunction(out, 1, text.asSlice(0, 6)));
        reaches(() -> cuModuleLoadData(out, text));
        refused("image has no terminating NUL", () -> cuModuleLoadData(out, text.asSlice(0, 6)));
    }

    @Test
    void textIsNotReadBeyondItsSegment() {
        MemorySegment text = arena.allocateFrom("square");
        assertEquals("square", Cuload.string(text));
        assertThrows(IndexOutOfBoundsException.class, () -> Cuload.string(text.asSlice(0, 6)));
    }

    @Test
    void binaryImageMustBeAsLongAsItsHeaderSays() throws IOException {
        MemorySegment elf = arena.allocateFrom(JAVA_BYTE, Files.readAllBytes(Path.of(System.getenv("CULOAD_DRIVER"))));
        MemorySegment fat = arena.allocateFrom(JAVA_LONG, 0x0010_0001_ba55ed50L, 8, 0);
        for (MemorySegment image : new MemorySegment[] {elf, fat}) {
            reaches(() -> cuModuleLoadData(out, image));
            refused("image needs", () -> cuModuleLoadData(out, image.asSlice(0, image.byteSize() - 1)));
            refused("image needs", () -> cuModuleLoadData(out, image.asSlice(0, 8)));
        }
    }

    @Test
    void launchExtraMustHaveItsEnd() {
        MemorySegment extra = arena.allocateFrom(JAVA_LONG, CU_LAUNCH_PARAM_BUFFER_POINTER, 0, CU_LAUNCH_PARAM_END);
        reaches(() -> cuLaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, 0, NULL, extra));
        refused("CU_LAUNCH_PARAM_END", () -> cuLaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, 0, NULL, extra.asSlice(0, 16)));
    }

    @Test
    void structViewNeedsRoomForTheStruct() {
        refused("CUDA_MEMCPY2D needs 128 bytes", () -> new CUDA_MEMCPY2D(bytes(127)).srcMemoryType());
    }

    private MemorySegment bytes(long size) {
        return arena.allocate(size, 8);
    }

    private void needs(long size, String parameter, ToIntFunction<MemorySegment> call) {
        reaches(() -> call.applyAsInt(bytes(size)));
        refused(": " + parameter + " needs", () -> call.applyAsInt(bytes(size - 1)));
    }

    private static void reaches(IntSupplier call) {
        long before = Fake.calls();
        assertEquals(CUDA_SUCCESS, call.getAsInt());
        assertEquals(before + 1, Fake.calls());
    }

    private static void refused(String reason, IntSupplier call) {
        long before = Fake.calls();
        String message = assertThrows(IllegalArgumentException.class, call::getAsInt).getMessage();
        assertTrue(message.contains(reason), message);
        assertEquals(before, Fake.calls());
    }
}
