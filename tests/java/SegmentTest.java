import static cuload.Cuda.*;
import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cuload.CUDA_MEMCPY2D;
import cuload.CUDA_MEMCPY3D;
import cuload.CUgraphNodeParams;
import cuload.CUlaunchAttribute;
import cuload.CUlaunchConfig;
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
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** What is asked of a segment, over the recording fake driver. */
class SegmentTest {
    private final Arena arena = Arena.ofAuto();
    private final MemorySegment out = arena.allocate(1024, 128);

    /** The first short call also asks for the driver's version, which would be counted. */
    @BeforeAll
    static void makeAShortCall() {
        cuDeviceGet(NULL, 0);
    }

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
        needs(3 * 8, "dependencies", s -> cuGraphAddEmptyNode(out, 1, s.fill((byte) 1), 3));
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
        MemorySegment elf = arena.allocateFrom(JAVA_BYTE, Files.readAllBytes(Path.of(System.getenv("ELF_FILE"))));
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

    @Test
    void imageMustHoldItsSectionsWhereverItGoes() {
        // A header, a table of two sections, and the second one's 8 bytes.
        MemorySegment elf = bytes(64 + 2 * 64 + 8);
        elf.set(JAVA_INT, 0, 0x464c457f);
        elf.set(JAVA_LONG, 40, 64);
        elf.set(JAVA_SHORT, 58, (short) 64);
        elf.set(JAVA_SHORT, 60, (short) 2);
        elf.set(JAVA_LONG, 128 + 24, 192);
        elf.set(JAVA_LONG, 128 + 32, 8);
        reaches(() -> cuModuleLoadData(out, elf));
        reaches(() -> cuLinkAddData(1, CU_JIT_INPUT_CUBIN, elf, 200, NULL, 0, NULL, NULL));
        refused("image needs 200 bytes", () -> cuModuleLoadData(out, elf.asSlice(0, 199)));
        refused("data needs 200 bytes", () -> cuLinkAddData(1, CU_JIT_INPUT_CUBIN, elf, 199, NULL, 0, NULL, NULL));
        elf.set(JAVA_LONG, 128 + 32, -1);
        refused("image needs " + Long.MAX_VALUE, () -> cuModuleLoadData(out, elf));
    }

    @Test
    void textForTheLinkerIsGivenANulOnlyIfItHasNone() {
        MemorySegment text = arena.allocateFrom("square");
        reaches(() -> cuLinkAddData(1, CU_JIT_INPUT_PTX, text, 6, NULL, 0, NULL, NULL));
        assertEquals(text.address(), Fake.word(8 + 4));
        reaches(() -> cuLinkAddData(1, CU_JIT_INPUT_PTX, text, 3, NULL, 0, NULL, NULL));
        assertNotEquals(text.address(), Fake.word(8 + 4));
    }

    @Test
    void driverGetsPtxWithoutItsByteOrderMark() {
        MemorySegment marked = arena.allocateFrom("\ufeff.version");
        for (ToIntFunction<MemorySegment> load : List.<ToIntFunction<MemorySegment>>of(
                image -> cuModuleLoadData(out, image),
                image -> cuModuleLoadDataEx(out, image, 0, NULL, NULL),
                image -> cuLibraryLoadData(out, image, NULL, NULL, 0, NULL, NULL, 0))) {
            reaches(() -> load.applyAsInt(marked));
            assertEquals(".version", Cuload.string(MemorySegment.ofAddress(Fake.word(8))));
        }
    }

    @Test
    void pitchedCopiesMustFitTheirSegments() {
        CUDA_MEMCPY2D flat = CUDA_MEMCPY2D.allocate(arena)
                .srcMemoryType(CU_MEMORYTYPE_HOST).srcXInBytes(1).srcY(1).srcPitch(10).WidthInBytes(4).Height(3);
        needs(3 * 10 + 1 + 4, "CUDA_MEMCPY2D_v2.srcHost", s -> cuMemcpy2D(flat.srcHost(s).segment()));
        refused("needs " + Long.MAX_VALUE, () -> cuMemcpy2D(flat.srcPitch(1L << 63).segment()));
        reaches(() -> cuMemcpy2D(flat.srcMemoryType(CU_MEMORYTYPE_DEVICE).segment()));

        CUDA_MEMCPY3D deep = CUDA_MEMCPY3D.allocate(arena)
                .dstMemoryType(CU_MEMORYTYPE_HOST).dstPitch(10).dstHeight(5).WidthInBytes(4).Height(2).Depth(2);
        needs(6 * 10 + 4, "dstHost", s -> cuMemcpy3D(deep.dstHost(s).segment()));
        refused("dstHost is read-only", () -> cuMemcpy3D(deep.dstHost(out.asReadOnly()).segment()));
        reaches(() -> cuMemcpy3D(deep.dstHost(MemorySegment.ofAddress(out.address())).segment()));
    }

    @Test
    void arraysInStructsMustHoldTheirCounts() {
        CUlaunchConfig config = CUlaunchConfig.allocate(arena).numAttrs(2);
        long size = 2 * CUlaunchAttribute.LAYOUT.byteSize();
        needs(size, "attrs", s -> cuLaunchKernelEx(config.attrs(s).segment(), 1, NULL, NULL));
    }

    @Test
    void nestedStructsAreCheckedInTheArmThatIsInUse() {
        MemorySegment array = CUgraphNodeParams.allocateArray(arena, 2);
        CUgraphNodeParams node = CUgraphNodeParams.at(array, 1).type(CU_GRAPH_NODE_TYPE_MEMCPY);
        node.memcpy().copyParams(CUDA_MEMCPY3D.allocate(arena)
                .srcMemoryType(CU_MEMORYTYPE_HOST).srcHost(bytes(3)).WidthInBytes(4).Height(1).Depth(1));
        IntSupplier add = () -> cuGraphAddNode(out, 1, NULL, NULL, 0, array.asSlice(node.segment().byteSize()));
        refused("CUgraphNodeParams.memcpy.copyParams.srcHost needs 4 bytes", add);
        node.type(CU_GRAPH_NODE_TYPE_EMPTY);
        reaches(add);
    }

    @Test
    void structThatPointsIntoAClosedArenaIsRefused() {
        CUDA_MEMCPY2D copy = CUDA_MEMCPY2D.allocate(arena).srcMemoryType(CU_MEMORYTYPE_HOST);
        for (Arena each : List.of(Arena.ofConfined(), Arena.ofShared())) {
            copy.srcHost(each.allocate(8));
            reaches(() -> cuMemcpy2D(copy.segment()));
            each.close();
            assertThrows(IllegalStateException.class, () -> cuMemcpy2D(copy.segment()));
        }
    }

    @Test
    void logMustBeAsLargeAsItsOptionSays() {
        MemorySegment options = arena.allocateFrom(JAVA_INT, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES);
        MemorySegment values = arena.allocateFrom(JAVA_LONG, 0, 100);
        needs(100, "optionValues", log -> {
            Cuload.setOptionValue(values, 0, log);
            return cuModuleLoadDataEx(out, arena.allocateFrom("text"), 2, options, values);
        });
    }

    @Test
    void libraryIsGivenNothingThatAnArenaCouldTakeAway() {
        try (Arena confined = Arena.ofConfined()) {
            MemorySegment code = confined.allocateFrom("text");
            MemorySegment values = confined.allocateFrom(JAVA_LONG, 1);
            MemorySegment preserved = confined.allocateFrom(JAVA_INT, CU_LIBRARY_BINARY_IS_PRESERVED);
            reaches(() -> cuLibraryLoadData(out, code, NULL, NULL, 0, preserved, values, 1));
            assertNotEquals(code.address(), Fake.word(8));
            assertEquals("text", Cuload.string(MemorySegment.ofAddress(Fake.word(8))));

            MemorySegment input = confined.allocateFrom(JAVA_INT, CU_JIT_OPTIMIZATION_LEVEL);
            reaches(() -> cuLibraryLoadData(out, code, input, values, 1, NULL, NULL, 0));
            MemorySegment output = confined.allocateFrom(JAVA_INT, CU_JIT_WALL_TIME);
            refused("Arena.ofAuto()", () -> cuLibraryLoadData(out, code, output, values, 1, NULL, NULL, 0));
        }
    }

    @Test
    @SuppressWarnings("restricted")
    void functionOfAnotherMakerIsRefusedIfItsArenaCanBeClosed() {
        try (Arena confined = Arena.ofConfined()) {
            MemorySegment function = MemorySegment.ofAddress(out.address()).reinterpret(confined, null);
            refused("fn could outlive its arena", () -> cuLaunchHostFunc(0, function, 0));
        }
    }

    @Test
    void splitOfResourcesNeedsNoResult() {
        reaches(() -> cuDevSmResourceSplit(NULL, 2, out, NULL, 0, out));
    }

    private MemorySegment bytes(long size) {
        return arena.allocate(size, 8);
    }

    private void needs(long size, String parameter, ToIntFunction<MemorySegment> call) {
        reaches(() -> call.applyAsInt(bytes(size)));
        refused(parameter + " needs", () -> call.applyAsInt(bytes(size - 1)));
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
