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
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** Each of NVRTC's short calls through both bindings, with their checks on. */
@State(Scope.Thread)
public class Compiler {
    private MemorySegment out;
    private MemorySegment source;
    private MemorySegment name;
    private MemorySegment ptx;
    private IntBuffer number;
    private PointerBuffer pointer;
    private ByteBuffer sourceBuffer;
    private ByteBuffer nameBuffer;
    private ByteBuffer ptxBuffer;
    private long program;

    @Setup
    public void setUp() {
        Arena arena = Arena.ofConfined();
        out = arena.allocate(JAVA_LONG);
        source = arena.allocateFrom("__global__ void fill(int *values) { values[threadIdx.x] = 1; }");
        name = arena.allocateFrom("fill");
        check(Nvrtc.nvrtcCreateProgram(out, source, name, 0, NULL, NULL));
        program = out.get(JAVA_LONG, 0);
        check(Nvrtc.nvrtcAddNameExpression(program, name));
        check(Nvrtc.nvrtcCompileProgram(program, 1, Cuload.strings(arena, "-arch=compute_80")));
        check(Nvrtc.nvrtcGetPTXSize(program, out));
        ptx = arena.allocate(out.get(JAVA_LONG, 0));
        number = BufferUtils.createIntBuffer(1);
        pointer = BufferUtils.createPointerBuffer(1);
        sourceBuffer = source.asByteBuffer();
        nameBuffer = name.asByteBuffer();
        ptxBuffer = ptx.asByteBuffer();
    }

    @Benchmark
    public void nvrtcVersion_cuload() {
        check(Nvrtc.nvrtcVersion(out, out));
    }

    @Benchmark
    public void nvrtcVersion_lwjgl() {
        check(NVRTC.nvrtcVersion(number, number));
    }

    @Benchmark
    public void nvrtcGetPTXSize_cuload() {
        check(Nvrtc.nvrtcGetPTXSize(program, out));
    }

    @Benchmark
    public void nvrtcGetPTXSize_lwjgl() {
        check(NVRTC.nvrtcGetPTXSize(program, pointer));
    }

    @Benchmark
    public void nvrtcGetPTX_cuload() {
        check(Nvrtc.nvrtcGetPTX(program, ptx));
    }

    @Benchmark
    public void nvrtcGetPTX_lwjgl() {
        check(NVRTC.nvrtcGetPTX(program, ptxBuffer));
    }

    /** As a program gets PTX. LWJGL's nvrtcGetPTX alone would overrun a buffer that is too small. */
    @Benchmark
    public void sizeThenPTX_cuload() {
        nvrtcGetPTXSize_cuload();
        nvrtcGetPTX_cuload();
    }

    @Benchmark
    public void sizeThenPTX_lwjgl() {
        nvrtcGetPTXSize_lwjgl();
        nvrtcGetPTX_lwjgl();
    }

    @Benchmark
    public void nvrtcGetLoweredName_cuload() {
        check(Nvrtc.nvrtcGetLoweredName(program, name, out));
    }

    @Benchmark
    public void nvrtcGetLoweredName_lwjgl() {
        check(NVRTC.nvrtcGetLoweredName(program, nameBuffer, pointer));
    }

    @Benchmark
    public void createAndDestroy_cuload() {
        check(Nvrtc.nvrtcCreateProgram(out, source, name, 0, NULL, NULL));
        check(Nvrtc.nvrtcDestroyProgram(out));
    }

    @Benchmark
    public void createAndDestroy_lwjgl() {
        check(NVRTC.nvrtcCreateProgram(pointer, sourceBuffer, nameBuffer, null, null));
        check(NVRTC.nvrtcDestroyProgram(pointer));
    }
}
