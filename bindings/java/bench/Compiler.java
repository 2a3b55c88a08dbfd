package bench;

import static cuload.Cuload.check;
import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import cuload.Cuload;
import cuload.Nvrtc;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import org.lwjgl.BufferUtils;
import org.lwjgl.PointerBuffer;
import org.lwjgl.cuda.NVRTC;

/** Times NVRTC's short calls through both bindings, with their checks on. */
public final class Compiler {
    private final Arena arena = Arena.ofConfined();
    private final MemorySegment out = arena.allocate(JAVA_LONG);
    private final MemorySegment source =
            arena.allocateFrom("__global__ void fill(int *values) { values[threadIdx.x] = 1; }");
    private final MemorySegment name = arena.allocateFrom("fill");
    private final IntBuffer number = BufferUtils.createIntBuffer(1);
    private final PointerBuffer pointer = BufferUtils.createPointerBuffer(1);
    private final ByteBuffer sourceBuffer = source.asByteBuffer();
    private final ByteBuffer nameBuffer = name.asByteBuffer();
    private final long program;
    private final MemorySegment ptx;
    private final ByteBuffer ptxBuffer;

    private Compiler() {
        check(Nvrtc.nvrtcCreateProgram(out, source, name, 0, NULL, NULL));
        program = out.get(JAVA_LONG, 0);
        check(Nvrtc.nvrtcAddNameExpression(program, name));
        check(Nvrtc.nvrtcCompileProgram(program, 1, Cuload.strings(arena, "-arch=compute_80")));
        check(Nvrtc.nvrtcGetPTXSize(program, out));
        ptx = arena.allocate(out.get(JAVA_LONG, 0));
        ptxBuffer = ptx.asByteBuffer();
    }

    public static void main(String[] args) {
        new Compiler().time();
    }

    private void time() {
        Turns.time("nvrtcVersion",
                () -> check(Nvrtc.nvrtcVersion(out, out)),
                () -> check(NVRTC.nvrtcVersion(number, number)));
        Turns.time("nvrtcGetPTXSize",
                () -> check(Nvrtc.nvrtcGetPTXSize(program, out)),
                () -> check(NVRTC.nvrtcGetPTXSize(program, pointer)));
        Turns.time("nvrtcGetPTX",
                () -> check(Nvrtc.nvrtcGetPTX(program, ptx)),
                () -> check(NVRTC.nvrtcGetPTX(program, ptxBuffer)));
        // As a program gets PTX. LWJGL's nvrtcGetPTX alone would overrun a buffer that is too small.
        Turns.time("sizeThenPTX", () -> {
            check(Nvrtc.nvrtcGetPTXSize(program, out));
            check(Nvrtc.nvrtcGetPTX(program, ptx));
        }, () -> {
            check(NVRTC.nvrtcGetPTXSize(program, pointer));
            check(NVRTC.nvrtcGetPTX(program, ptxBuffer));
        });
        Turns.time("nvrtcGetLoweredName",
                () -> check(Nvrtc.nvrtcGetLoweredName(program, name, out)),
                () -> check(NVRTC.nvrtcGetLoweredName(program, nameBuffer, pointer)));
        Turns.time("createAndDestroy", () -> {
            check(Nvrtc.nvrtcCreateProgram(out, source, name, 0, NULL, NULL));
            check(Nvrtc.nvrtcDestroyProgram(out));
        }, () -> {
            check(NVRTC.nvrtcCreateProgram(pointer, sourceBuffer, nameBuffer, null, null));
            check(NVRTC.nvrtcDestroyProgram(pointer));
        });
    }
}
