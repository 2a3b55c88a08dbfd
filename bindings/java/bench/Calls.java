package bench;

import static cuload.Cuload.check;
import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import cuload.Cuda;
import cuload.Cuload;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.nio.IntBuffer;
import org.lwjgl.BufferUtils;
import org.lwjgl.PointerBuffer;
import org.lwjgl.cuda.CU;

/** Times the driver's calls through both bindings, with their checks on. */
@SuppressWarnings("restricted")
public final class Calls {
    private static final String EMPTY =
            ".version 6.3\n.target sm_50\n.address_size 64\n.entry empty(.param .u64 a) { ret; }";
    /** As one would write it by hand: no loader, and no check but the JDK's own of the segment's arena. */
    private static final MethodHandle BARE = Linker.nativeLinker().downcallHandle(
            SymbolLookup.libraryLookup(Cuload.driverPath().orElseThrow(), Arena.global())
                    .find("cuDriverGetVersion").orElseThrow(),
            FunctionDescriptor.of(JAVA_INT, ADDRESS));

    private final Arena arena = Arena.ofConfined();
    private final MemorySegment out = arena.allocate(JAVA_LONG);
    private final IntBuffer number = BufferUtils.createIntBuffer(1);
    private final PointerBuffer pointer = BufferUtils.createPointerBuffer(1);

    private Calls() {}

    public static void main(String[] args) {
        Calls calls = new Calls();
        calls.timeVersion();
        if (Cuda.cuInit(0) == Cuda.CUDA_SUCCESS) {
            calls.timeOnDevice();
        }
    }

    private void timeVersion() {
        Runnable lwjgl = () -> check(CU.cuDriverGetVersion(number));
        Turns.time("downcallByHand", () -> check(bareVersion(out)), lwjgl);
        Turns.time("cuDriverGetVersion", () -> check(Cuda.cuDriverGetVersion(out)), lwjgl);
    }

    private static int bareVersion(MemorySegment version) {
        try {
            return (int) BARE.invokeExact(version);
        } catch (Throwable thrown) {
            throw new IllegalStateException(thrown);
        }
    }

    private void timeOnDevice() {
        check(Cuda.cuDevicePrimaryCtxRetain(out, 0));
        check(Cuda.cuCtxSetCurrent(out.get(JAVA_LONG, 0)));
        check(Cuda.cuModuleLoadData(out, arena.allocateFrom(EMPTY)));
        check(Cuda.cuModuleGetFunction(out, out.get(JAVA_LONG, 0), arena.allocateFrom("empty")));
        long kernel = out.get(JAVA_LONG, 0);
        check(Cuda.cuStreamCreate(out, Cuda.CU_STREAM_NON_BLOCKING));
        long stream = out.get(JAVA_LONG, 0);
        MemorySegment params = arena.allocateFrom(ADDRESS, out);
        PointerBuffer paramsBuffer = PointerBuffer.create(params.address(), 1);

        Turns.time("cuCtxGetCurrent",
                () -> check(Cuda.cuCtxGetCurrent(out)),
                () -> check(CU.cuCtxGetCurrent(pointer)));
        Turns.time("cuDeviceGetAttribute",
                () -> check(Cuda.cuDeviceGetAttribute(out, Cuda.CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0)),
                () -> check(CU.cuDeviceGetAttribute(number, CU.CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0)));
        Turns.time("cuStreamIsCapturing",
                () -> check(Cuda.cuStreamIsCapturing(stream, out)),
                () -> check(CU.cuStreamIsCapturing(stream, number)));
        Turns.time("cuLaunchKernel",
                () -> check(Cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, params, NULL)),
                () -> check(CU.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, paramsBuffer, null)));
    }
}
