package bench;

import static cuload.Cuload.check;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import cuload.Cuda;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.IntBuffer;
import org.lwjgl.BufferUtils;
import org.lwjgl.PointerBuffer;
import org.lwjgl.cuda.CU;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** Each call through both bindings, with their checks on. */
@State(Scope.Thread)
public class Calls {
    private static final String EMPTY =
            ".version 6.3\n.target sm_50\n.address_size 64\n.entry empty(.param .u64 a) { ret; }";

    private MemorySegment out;
    private MemorySegment params;
    private IntBuffer number;
    private PointerBuffer pointer;
    private PointerBuffer paramsBuffer;
    private long kernel;
    private long stream;

    @Setup
    public void setUp() {
        Arena arena = Arena.ofConfined();
        out = arena.allocate(JAVA_LONG);
        params = arena.allocateFrom(ADDRESS, out);
        number = BufferUtils.createIntBuffer(1);
        pointer = BufferUtils.createPointerBuffer(1);
        paramsBuffer = PointerBuffer.create(params.address(), 1);
        if (Cuda.cuInit(0) == Cuda.CUDA_SUCCESS) {
            check(Cuda.cuDevicePrimaryCtxRetain(out, 0));
            check(Cuda.cuCtxSetCurrent(out.get(JAVA_LONG, 0)));
            check(Cuda.cuModuleLoadData(out, arena.allocateFrom(EMPTY)));
            check(Cuda.cuModuleGetFunction(out, out.get(JAVA_LONG, 0), arena.allocateFrom("empty")));
            kernel = out.get(JAVA_LONG, 0);
            check(Cuda.cuStreamCreate(out, Cuda.CU_STREAM_NON_BLOCKING));
            stream = out.get(JAVA_LONG, 0);
        }
    }

    @Benchmark
    public void cuDriverGetVersion_cuload() {
        check(Cuda.cuDriverGetVersion(out));
    }

    @Benchmark
    public void cuDriverGetVersion_lwjgl() {
        check(CU.cuDriverGetVersion(number));
    }

    @Benchmark
    public void cuCtxGetCurrent_cuload() {
        check(Cuda.cuCtxGetCurrent(out));
    }

    @Benchmark
    public void cuCtxGetCurrent_lwjgl() {
        check(CU.cuCtxGetCurrent(pointer));
    }

    @Benchmark
    public void cuDeviceGetAttribute_cuload() {
        check(Cuda.cuDeviceGetAttribute(out, Cuda.CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0));
    }

    @Benchmark
    public void cuDeviceGetAttribute_lwjgl() {
        check(CU.cuDeviceGetAttribute(number, CU.CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0));
    }

    @Benchmark
    public void cuStreamIsCapturing_cuload() {
        check(Cuda.cuStreamIsCapturing(stream, out));
    }

    @Benchmark
    public void cuStreamIsCapturing_lwjgl() {
        check(CU.cuStreamIsCapturing(stream, number));
    }

    @Benchmark
    public void cuLaunchKernel_cuload() {
        check(Cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, params, MemorySegment.NULL));
    }

    @Benchmark
    public void cuLaunchKernel_lwjgl() {
        check(CU.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, paramsBuffer, null));
    }
}
