package bench;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import cuload.Cuda;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import org.lwjgl.BufferUtils;
import org.lwjgl.PointerBuffer;
import org.lwjgl.cuda.CU;

/**
 * In a fresh JVM, prints the nanoseconds from main until the driver's version has been read, and
 * until the other functions of a small program have been called, twenty in all.
 */
public final class FirstCall {
    private FirstCall() {}

    public static void main(String[] args) {
        long start = System.nanoTime();
        long first = args[0].equals("cuload") ? WithCuload.run() : WithLwjgl.run();
        long last = System.nanoTime();
        System.out.println(first - start);
        System.out.println(last - start);
    }

    private static long timeOfReading(int version) {
        if (version == 0) {
            throw new IllegalStateException("no driver answered");
        }
        return System.nanoTime();
    }

    // Without cuInit, whose time is the driver's, the later calls fail at once.
    private static final class WithCuload {
        static long run() {
            MemorySegment out = Arena.ofConfined().allocate(8, 8);
            Cuda.cuDriverGetVersion(out);
            long first = timeOfReading(out.get(JAVA_INT, 0));
            MemorySegment text = Arena.ofConfined().allocateFrom("name");
            Cuda.cuDeviceGet(out, 0);
            Cuda.cuDeviceGetName(out, 8, 0);
            Cuda.cuDeviceGetAttribute(out, 1, 0);
            Cuda.cuDevicePrimaryCtxRetain(out, 0);
            Cuda.cuCtxSetCurrent(1);
            Cuda.cuModuleLoadData(out, text);
            Cuda.cuModuleGetFunction(out, 1, text);
            Cuda.cuMemAlloc(out, 8);
            Cuda.cuMemHostAlloc(out, 8, 0);
            Cuda.cuStreamCreate(out, 0);
            Cuda.cuMemsetD32(1, 0, 0);
            Cuda.cuMemcpyHtoDAsync(1, out, 8, 0);
            Cuda.cuLaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, 0, out, MemorySegment.NULL);
            Cuda.cuMemcpyDtoHAsync(out, 1, 8, 0);
            Cuda.cuEventRecord(1, 0);
            Cuda.cuStreamWaitEvent(0, 1, 0);
            Cuda.cuStreamIsCapturing(0, out);
            Cuda.cuStreamSynchronize(0);
            Cuda.cuMemFree(1);
            return first;
        }
    }

    private static final class WithLwjgl {
        static long run() {
            IntBuffer out = BufferUtils.createIntBuffer(2);
            CU.cuDriverGetVersion(out);
            long first = timeOfReading(out.get(0));
            ByteBuffer bytes = BufferUtils.createByteBuffer(8);
            PointerBuffer pointer = BufferUtils.createPointerBuffer(1);
            CU.cuDeviceGet(out, 0);
            CU.cuDeviceGetName(bytes, 0);
            CU.cuDeviceGetAttribute(out, 1, 0);
            CU.cuDevicePrimaryCtxRetain(pointer, 0);
            CU.cuCtxSetCurrent(1);
            CU.cuModuleLoadData(pointer, bytes);
            CU.cuModuleGetFunction(pointer, 1, bytes);
            CU.cuMemAlloc(pointer, 8);
            CU.cuMemHostAlloc(pointer, 8, 0);
            CU.cuStreamCreate(pointer, 0);
            CU.cuMemsetD32(1, 0, 0);
            CU.cuMemcpyHtoDAsync(1, bytes, 0);
            CU.cuLaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, 0, pointer, null);
            CU.cuMemcpyDtoHAsync(bytes, 1, 0);
            CU.cuEventRecord(1, 0);
            CU.cuStreamWaitEvent(0, 1, 0);
            CU.cuStreamIsCapturing(0, out);
            CU.cuStreamSynchronize(0);
            CU.cuMemFree(1);
            return first;
        }
    }
}
