package bench;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import cuload.Cuda;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.IntBuffer;
import org.lwjgl.BufferUtils;
import org.lwjgl.cuda.CU;

/**
 * In a fresh JVM, prints the nanoseconds from main until the driver's version has been read, and
 * until four more functions have been called, each with a signature of its own.
 */
public final class FirstCall {
    private FirstCall() {}

    public static void main(String[] args) {
        long start = System.nanoTime();
        long first = args[0].equals("cuload") ? WithCuload.run() : WithLwjgl.run();
        long fifth = System.nanoTime();
        System.out.println(first - start);
        System.out.println(fifth - start);
    }

    private static long timeOfReading(int version) {
        if (version == 0) {
            throw new IllegalStateException("no driver answered");
        }
        return System.nanoTime();
    }

    // Without cuInit, whose time is the driver's, the later calls fail at once. Failures cost
    // cuload one more link, which a program that succeeds is spared.
    private static final class WithCuload {
        static long run() {
            MemorySegment out = Arena.ofConfined().allocate(8, 8);
            Cuda.cuDriverGetVersion(out);
            long first = timeOfReading(out.get(JAVA_INT, 0));
            Cuda.cuDeviceGet(out, 0);
            Cuda.cuStreamSynchronize(0);
            Cuda.cuMemsetD32(1, 0, 0);
            Cuda.cuStreamIsCapturing(0, out);
            return first;
        }
    }

    private static final class WithLwjgl {
        static long run() {
            IntBuffer out = BufferUtils.createIntBuffer(2);
            CU.cuDriverGetVersion(out);
            long first = timeOfReading(out.get(0));
            CU.cuDeviceGet(out, 0);
            CU.cuStreamSynchronize(0);
            CU.cuMemsetD32(1, 0, 0);
            CU.cuStreamIsCapturing(0, out);
            return first;
        }
    }
}
