import static cuload.Cuload.check;
import static cuload.Cuload.strings;
import static cuload.NvJitLink.*;
import static cuload.Nvrtc.*;
import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cuload.CudaException;
import cuload.Cuload;
import cuload.Nvrtc;
import cuload.nvrtcSetFlowCallback_callback;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Real NVRTC and nvJitLink, which need no GPU. */
class CompileTest {
    private static final String CALLER = "__device__ int twice(int); __global__ void run(int *v) { *v = twice(*v); }";
    private static final String CALLEE = "__device__ int twice(int value) { return 2 * value; }";

    private final Arena arena = Arena.ofAuto();
    private final MemorySegment out = arena.allocate(JAVA_LONG);

    private long program(String source) {
        check(nvrtcCreateProgram(out, arena.allocateFrom(source), arena.allocateFrom("a.cu"), 0, NULL, NULL));
        return out.get(JAVA_LONG, 0);
    }

    private String ptxOf(String source) {
        return ptxOf(program(source));
    }

    private String ptxOf(long program) {
        check(nvrtcCompileProgram(program, 2, strings(arena, "-arch=compute_80", "-rdc=true")));
        check(nvrtcGetPTXSize(program, out));
        MemorySegment ptx = arena.allocate(out.get(JAVA_LONG, 0));
        check(nvrtcGetPTX(program, ptx));
        assertRefused("ptx needs " + ptx.byteSize() + " bytes", () -> nvrtcGetPTX(program, ptx.asSlice(1)));
        check(nvrtcDestroyProgram(arena.allocateFrom(JAVA_LONG, program)));
        return ptx.getString(0);
    }

    /** Each input has no NUL, and its memory is overwritten and freed before the link. */
    private long linker(String... sources) {
        check(nvJitLinkCreate(out, 1, strings(arena, "-arch=sm_80")));
        long linker = out.get(JAVA_LONG, 0);
        for (String source : sources) {
            try (Arena brief = Arena.ofConfined()) {
                MemorySegment ptx = brief.allocateFrom(JAVA_BYTE, ptxOf(source).getBytes(ISO_8859_1));
                check(nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, ptx, ptx.byteSize(), brief.allocateFrom("part")));
                ptx.fill((byte) '?');
            }
        }
        return linker;
    }

    @Test
    void ptxWithANulInsideIsRefused() {
        String ptx = ptxOf(CALLEE);
        long linker = linker();
        MemorySegment cut = arena.allocateFrom(ptx.replace(".visible", "\0.visible"));
        MemorySegment whole = arena.allocateFrom(ptx + "\0\n");
        MemorySegment name = arena.allocateFrom("part");
        assertRefused("PTX with a NUL", () -> nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, cut, cut.byteSize(), name));
        check(nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, whole, whole.byteSize(), name));
        check(nvJitLinkDestroy(arena.allocateFrom(JAVA_LONG, linker)));
    }

    @Test
    void byteOrderMarkChangesNothing() {
        String mark = "\ufeff";
        MemorySegment name = arena.allocateFrom("a");
        MemorySegment source = arena.allocateFrom(mark + "#include \"empty\"\n#include \"callee\"");
        MemorySegment headers = strings(arena, "", mark + CALLEE).asReadOnly();
        check(nvrtcCreateProgram(out, source, name, 2, headers, strings(arena, "empty", "callee")));
        String ptx = ptxOf(out.get(JAVA_LONG, 0));
        assertTrue(ptx.contains("twice"));

        long linker = linker(CALLER);
        MemorySegment cut = arena.allocateFrom(mark + ptx.replace(".visible", "\0.visible"));
        assertRefused("PTX with a NUL", () -> nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, cut, cut.byteSize(), name));
        MemorySegment marked = arena.allocateFrom(mark + ptx).asReadOnly();
        check(nvJitLinkAddData(linker, NVJITLINK_INPUT_PTX, marked, marked.byteSize(), name));
        check(nvJitLinkComplete(linker));
        check(nvJitLinkDestroy(arena.allocateFrom(JAVA_LONG, linker)));
    }

    private static void assertRefused(String message, Executable call) {
        assertSays(message, assertThrows(IllegalArgumentException.class, call));
    }

    private static void assertSays(String message, Exception thrown) {
        assertTrue(thrown.getMessage().contains(message), thrown.getMessage());
    }

    private static void assertCubinHas(String name, MemorySegment cubin) {
        String bytes = new String(cubin.toArray(JAVA_BYTE), ISO_8859_1);
        assertTrue(bytes.startsWith("\177ELF") && bytes.contains(name));
    }

    @Test
    void exampleCompiles() {
        assertEquals(System.getenv("RELEASE"), String.valueOf(Nvrtc.version()));
        assertCubinHas("affine", Jit.compile(arena, "sm_80"));
    }

    @Test
    void twoPartsAreLinked() {
        long linker = linker(CALLER, CALLEE);
        check(nvJitLinkComplete(linker));
        check(nvJitLinkGetLinkedCubinSize(linker, out));
        MemorySegment cubin = arena.allocate(out.get(JAVA_LONG, 0));
        assertRefused("cubin needs", () -> nvJitLinkGetLinkedCubin(linker, cubin.asSlice(1)));
        check(nvJitLinkGetLinkedCubin(linker, cubin));
        assertCubinHas("_Z5twicei", cubin);

        MemorySegment log = arena.allocate(16).fill((byte) '?');
        check(nvJitLinkGetErrorLogSize(linker, out));
        long size = out.get(JAVA_LONG, 0);
        check(nvJitLinkGetErrorLog(linker, log.asSlice(0, size)));
        assertEquals('?', log.get(JAVA_BYTE, size));
        check(nvJitLinkGetErrorLog(linker, log));
        assertEquals("", log.getString(0));
        check(nvJitLinkDestroy(arena.allocateFrom(JAVA_LONG, linker)));
    }

    @Test
    void failedCompileCarriesItsLog() {
        var thrown = assertThrows(CudaException.class, () -> check(nvrtcCompileProgram(program("nonsense;"), 0, NULL)));
        assertEquals("nvrtcResult", thrown.resultType());
        assertSays("nvrtcCompileProgram: NVRTC_ERROR_COMPILATION (6)\n", thrown);
        assertSays("a.cu(1): error", thrown);
    }

    @Test
    void failedLinkCarriesItsLog() {
        long linker = linker(CALLER);
        var thrown = assertThrows(CudaException.class, () -> check(nvJitLinkComplete(linker)));
        assertSays("nvJitLinkComplete: NVJITLINK_ERROR_", thrown);
        assertSays("_Z5twicei", thrown);

        out.set(JAVA_LONG, 0, 8); // What an earlier call left there is no handle.
        thrown = assertThrows(CudaException.class, () -> check(nvJitLinkCreate(out, 1, strings(arena, "-bogus"))));
        assertSays("NVJITLINK_ERROR_UNRECOGNIZED_OPTION", thrown);
    }

    @Test
    void headersAndNamesArriveAsStrings() {
        MemorySegment text = strings(arena, "template <class T> __global__ void clear(T *v) { *v = 0; }");
        MemorySegment source = arena.allocateFrom("#include <clear.h>"), name = arena.allocateFrom("clear<int>");
        check(nvrtcCreateProgram(out, source, NULL, 1, text, strings(arena, "clear.h")));
        long program = out.get(JAVA_LONG, 0);
        check(nvrtcAddNameExpression(program, name));
        check(nvrtcCompileProgram(program, 0, NULL));
        check(nvrtcGetLoweredName(program, name, out));
        assertEquals("_Z5clearIiEvPT_", Cuload.string(out.get(ADDRESS, 0)));

        assertRefused("includeNames needs 8", () -> nvrtcCreateProgram(out, source, NULL, 1, text, strings(arena)));
        assertRefused("negative length", () -> nvrtcCompileProgram(program, -1, text));
        assertRefused("string 1 has a NUL", () -> strings(arena, "-O3", "-DA\0B"));
    }

    @Test
    void arrayIsCheckedAgainstTheCountThatAnotherFunctionGives() {
        check(nvrtcGetNumSupportedArchs(out));
        MemorySegment architectures = arena.allocate(JAVA_INT, out.get(JAVA_INT, 0));
        assertRefused(" x 4 bytes", () -> nvrtcGetSupportedArchs(architectures.asSlice(4)));
        check(nvrtcGetSupportedArchs(architectures));
        assertTrue(architectures.elements(JAVA_INT).anyMatch(each -> each.get(JAVA_INT, 0) == 80));
        assertEquals(NVRTC_ERROR_INVALID_PROGRAM, nvrtcGetPTX(0, out));
    }

    @Test
    void flowCallbackLivesUntilItIsReplacedOrItsProgramEnds() {
        long program = program(CALLEE);
        AtomicLong payload = new AtomicLong();
        Reference<?> replaced = cancel(program, payload, 1);
        Reference<?> callback = cancel(program, payload, 2);
        Garbage.awaitEnd(replaced);
        Garbage.assertKept(callback);
        assertEquals(NVRTC_ERROR_CANCELLED, nvrtcCompileProgram(program, 0, NULL));
        assertEquals(2, payload.get());
        check(nvrtcDestroyProgram(arena.allocateFrom(JAVA_LONG, program)));
        Garbage.awaitEnd(callback);
    }

    /** The short calls are critical downcalls, so either would be fatal. */
    @Test
    void shortCallsNeitherRunAFlowCallbackNorWaitForOne() {
        long other = program(CALLEE);
        check(nvrtcCompileProgram(other, 0, NULL));
        CompletableFuture<Void> answered = new CompletableFuture<>();
        long program = program(CALLEE);
        check(nvrtcSetFlowCallback(program, nvrtcSetFlowCallback_callback.allocate(Arena.global(), (data, unused) -> {
            if (!answered.isDone()) {
                answered.completeAsync(() -> askAndDestroy(other)).orTimeout(30, TimeUnit.SECONDS).join();
            }
            return 0;
        }), 0));
        check(nvrtcCompileProgram(program, 0, NULL));
        assertTrue(answered.isDone() && !answered.isCompletedExceptionally());
        askAndDestroy(program);
    }

    private Void askAndDestroy(long compiled) {
        try (Arena own = Arena.ofConfined()) {
            MemorySegment room = own.allocate(1 << 16, Long.BYTES);
            check(nvrtcVersion(room, room));
            check(nvrtcGetSupportedArchs(room));
            check(nvrtcGetPTX(compiled, room));
            check(nvrtcGetProgramLog(compiled, room));
            check(nvrtcDestroyProgram(own.allocateFrom(JAVA_LONG, compiled)));
            check(nvrtcCreateProgram(room, own.allocateFrom(CALLEE), NULL, 0, NULL, NULL));
            check(nvrtcDestroyProgram(room));
        }
        return null;
    }

    private static Reference<?> cancel(long program, AtomicLong seen, long payload) {
        nvrtcSetFlowCallback_callback callback = (given, unused) -> {
            seen.set(given);
            return 1;
        };
        try (Arena brief = Arena.ofConfined()) {
            check(nvrtcSetFlowCallback(program, nvrtcSetFlowCallback_callback.allocate(brief, callback), payload));
        }
        return new WeakReference<>(callback);
    }
}
