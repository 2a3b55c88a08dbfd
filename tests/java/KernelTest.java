import static cuload.Cuda.*;
import static cuload.Cuload.check;
import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import cuload.KernelParams;
import java.lang.foreign.MemorySegment;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Arguments are checked against their kernel. */
@SuppressWarnings("restricted")
class KernelTest extends KernelFixture {
    @BeforeEach
    void needSizes() {
        assumeTrue(has("cuFuncGetParamInfo"), "needs a driver of CUDA 12.4");
    }

    @ParameterizedTest
    @ValueSource(strings = {"plain", "cooperative", "configured", "node"})
    void packedArgumentsMustBeTheKernelsInNumberAndSize(String how) {
        long kernel = load(sum("u32"));
        MemorySegment params = to().addInt(2).addLong(1L << 40).allocate(arena);
        assertEquals((1L << 40) + 2, run(how, kernel, params));
        refused("kernelParams has 2 arguments, and the kernel takes 3",
                () -> run(how, kernel, to().addInt(2).allocate(arena)));
        refused("has 4 arguments", () -> run(how, kernel, to().addInt(2).addLong(3).addInt(4).allocate(arena)));
        refused("kernelParams[2] has 4 bytes, and the kernel's parameter has 8",
                () -> run(how, kernel, to().addInt(2).addInt(3).allocate(arena)));
        refused("[1] has 8 bytes", () -> run(how, kernel, to().addDouble(2).addLong(3).allocate(arena)));
    }

    @ParameterizedTest
    @ValueSource(strings = {"plain", "node"})
    void arrayThatIsMadeByHandMustHaveAPointerForEachParameter(String how) {
        long kernel = load(sum("u64"));
        MemorySegment params = arena.allocate(ADDRESS, 4);
        params.setAtIndex(ADDRESS, 0, arena.allocateFrom(JAVA_LONG, onDevice));
        params.setAtIndex(ADDRESS, 1, arena.allocateFrom(JAVA_LONG, 2));
        refused("has 2 pointers, and the kernel takes 3", () -> run(how, kernel, params));
        params.setAtIndex(ADDRESS, 2, arena.allocateFrom(JAVA_LONG, 3));
        refused("has 2 pointers", () -> run(how, kernel, params.asSlice(0, 23)));
        assertEquals(5, run(how, kernel, params));
        assertEquals(5, run(how, kernel, params.reinterpret(Long.MAX_VALUE)));
        assertEquals(5, run(how, kernel, MemorySegment.ofAddress(params.address())));
    }

    @Test
    void kernelOfALibraryIsCheckedToo() {
        MemorySegment text = arena.allocateFrom(sum("u32"));
        long library = made(o -> cuLibraryLoadData(o, text, NULL, NULL, 0, NULL, NULL, 0));
        long kernel = made(o -> cuLibraryGetKernel(o, library, arena.allocateFrom("kernel")));
        assertEquals(5, run("plain", kernel, to().addInt(2).addLong(3).allocate(arena)));
        refused("takes 3", () -> run("plain", kernel, to().allocate(arena)));
        refused("takes 3", () -> addNode(node(0, to().allocate(arena)).kern(kernel)));
    }

    @Test
    void kernelThatGetsTheHandleOfAnUnloadedOneHasItsOwnSizes() {
        MemorySegment params = to().addInt(2).addLong(3).allocate(arena);
        assertEquals(5, run("plain", load(sum("u32")), params));
        check(cuModuleUnload(module));
        refused("[1] has 4 bytes", () -> run("plain", load(sum("u64")), params));
    }

    @Test
    void argumentsThatAreReadBackOutliveTheNodesAndAreChecked() {
        long kernel = load(sum("u32"));
        long node = addNode(node(kernel, to().addInt(2).addLong(3).allocate(arena)));
        var back = readBack(node);
        check(cuGraphKernelNodeSetParams(node, node(kernel, to().addInt(7).addLong(7).allocate(arena)).segment()));
        assertEquals(5, run("plain", kernel, back.kernelParams()));
        check(cuModuleUnload(module));
        refused("[1] has 4 bytes", () -> addNode(back.func(load(sum("u64")))));
    }

    @Test
    void eachArgumentIsAlignedAndHasItsValue() {
        MemorySegment struct = arena.allocate(100).fill((byte) 9);
        KernelParams params = new KernelParams();
        for (int i = 0; i < 20; i++) {
            params.addByte((byte) i).addDouble(i).addShort((short) i).addFloat(i).addStruct(struct);
        }
        MemorySegment pointers = params.allocate(arena);
        for (int i = 0; i < 20; i++) {
            assertEquals(i, pointee(pointers, 5 * i).get(JAVA_BYTE, 0));
            assertEquals(i, pointee(pointers, 5 * i + 1).get(JAVA_DOUBLE, 0));
            assertEquals(i, pointee(pointers, 5 * i + 2).get(JAVA_SHORT, 0));
            assertEquals(i, pointee(pointers, 5 * i + 3).get(JAVA_FLOAT, 0));
            assertEquals(-1, pointee(pointers, 5 * i + 4).mismatch(struct));
        }
        refused("cannot be empty", () -> params.addStruct(NULL));
        refused("no kernel takes more than 32764 bytes", () -> params.addStruct(arena.allocate(32764)));
    }

    private static MemorySegment pointee(MemorySegment pointers, int index) {
        return pointers.getAtIndex(ADDRESS, index).reinterpret(100);
    }

    private static void refused(String reason, Executable call) {
        String message = assertThrows(IllegalArgumentException.class, call).getMessage();
        assertTrue(message.contains(reason), message);
    }
}
