import static cuload.Cuda.*;
import static cuload.Cuload.check;
import static cuload.Nvml.*;
import static cuload.Nvrtc.*;
import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import cuload.CUuuid;
import cuload.CudaException;
import cuload.Cuload;
import cuload.KernelParams;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.UUID;

/** Compiles a kernel from CUDA C++, runs it, verifies the numbers and reads the GPU's power. */
public final class Jit {
    static final int COUNT = 100_000;
    static final int BLOCK = 256;

    static final String SOURCE = """
            extern "C" __global__ void affine(float *values, float scale, int count) {
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                if (i < count) values[i] = scale * values[i] + 1;
            }
            """;

    private Jit() {}

    public static void main(String[] args) {
        try {
            check(cuInit(0));
        } catch (CudaException e) {
            System.out.println("No GPU: " + e.getMessage());
            return;
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(JAVA_LONG);
            check(cuDeviceGet(out, 0));
            int device = out.get(JAVA_INT, 0);
            check(cuDevicePrimaryCtxRetain(out, device));
            check(cuCtxSetCurrent(out.get(JAVA_LONG, 0)));

            check(cuDeviceGetAttribute(out, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
            int major = out.get(JAVA_INT, 0);
            check(cuDeviceGetAttribute(out, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
            run(arena, compile(arena, "sm_" + major + out.get(JAVA_INT, 0)));
            System.out.println("Verified " + COUNT + " results of a kernel that was compiled from source");
            showPower(arena, device);
            check(cuDevicePrimaryCtxRelease(device));
        }
    }

    static MemorySegment compile(Arena arena, String architecture) {
        MemorySegment handle = arena.allocate(JAVA_LONG), size = arena.allocate(JAVA_LONG);
        check(nvrtcCreateProgram(handle, arena.allocateFrom(SOURCE), arena.allocateFrom("affine.cu"), 0, NULL, NULL));
        long program = handle.get(JAVA_LONG, 0);
        try {
            check(nvrtcCompileProgram(program, 1, Cuload.strings(arena, "-arch=" + architecture)));
            check(nvrtcGetCUBINSize(program, size));
            MemorySegment cubin = arena.allocate(size.get(JAVA_LONG, 0), 8);
            check(nvrtcGetCUBIN(program, cubin));
            return cubin;
        } finally {
            check(nvrtcDestroyProgram(handle));
        }
    }

    static void run(Arena arena, MemorySegment cubin) {
        MemorySegment out = arena.allocate(JAVA_LONG);
        check(cuModuleLoadData(out, cubin));
        long module = out.get(JAVA_LONG, 0);
        check(cuModuleGetFunction(out, module, arena.allocateFrom("affine")));
        long affine = out.get(JAVA_LONG, 0);

        MemorySegment values = arena.allocate(JAVA_FLOAT, COUNT);
        for (int i = 0; i < COUNT; i++) {
            values.setAtIndex(JAVA_FLOAT, i, i);
        }
        check(cuMemAlloc(out, values.byteSize()));
        long onDevice = out.get(JAVA_LONG, 0);
        check(cuMemcpyHtoD(onDevice, values, values.byteSize()));
        MemorySegment params = new KernelParams().addLong(onDevice).addFloat(2).addInt(COUNT).allocate(arena);
        check(cuLaunchKernel(affine, Math.ceilDiv(COUNT, BLOCK), 1, 1, BLOCK, 1, 1, 0, 0, params, NULL));
        check(cuMemcpyDtoH(values, onDevice, values.byteSize()));
        for (int i = 0; i < COUNT; i++) {
            if (values.getAtIndex(JAVA_FLOAT, i) != 2 * i + 1) {
                throw new AssertionError("result " + i + " came out as " + values.getAtIndex(JAVA_FLOAT, i));
            }
        }
        check(cuMemFree(onDevice));
        check(cuModuleUnload(module));
    }

    /** NVML numbers the GPUs in another order than CUDA does, so only the UUID tells which is which. */
    static void showPower(Arena arena, int device) {
        CUuuid uuid = CUuuid.allocate(arena);
        check(cuDeviceGetUuid(uuid.segment(), device));
        ByteBuffer bytes = uuid.bytes().asByteBuffer();
        String name = "GPU-" + new UUID(bytes.getLong(), bytes.getLong());

        MemorySegment out = arena.allocate(JAVA_LONG);
        try {
            check(nvmlInit());
            check(nvmlDeviceGetHandleByUUID(arena.allocateFrom(name), out));
            check(nvmlDeviceGetPowerUsage(out.get(JAVA_LONG, 0), out));
            System.out.println(name + " draws " + out.get(JAVA_INT, 0) / 1000.0 + " W");
        } catch (CudaException e) {
            System.out.println("No power reading: " + e.getMessage());
        } finally {
            nvmlShutdown();
        }
    }
}
