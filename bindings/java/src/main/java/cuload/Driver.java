package cuload;

import static cuload.Cuda.CUDA_SUCCESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** The binding's own calls of the driver, whose failures are never taken for the program's. */
final class Driver {
    private static final Entry EXCHANGE_CAPTURE_MODE = new Entry("cuThreadExchangeStreamCaptureMode");
    private static final Entry POINTER_ATTRIBUTES = new Entry("cuPointerGetAttributes");
    private static final Entry PUSH_CONTEXT = new Entry("cuCtxPushCurrent_v2");
    private static final Entry POP_CONTEXT = new Entry("cuCtxPopCurrent_v2");
    private static final ThreadLocal<MemorySegment> SCRATCH = new ThreadLocal<>();

    private Driver() {}

    static int call(Entry entry, long a, long b, long c, long d, long e, long f) {
        int result = (int) entry.call(a, b, c, d, e, f);
        if (result != CUDA_SUCCESS) {
            Failure.takeReason(result);
        }
        return result;
    }

    static int call(Entry entry, long a, long b) {
        return call(entry, a, b, 0, 0, 0, 0);
    }

    /** Four words of zeroes for outputs, until this thread asks again. */
    static MemorySegment scratch() {
        MemorySegment scratch = SCRATCH.get();
        if (scratch == null) {
            scratch = Arena.ofAuto().allocate(JAVA_LONG, 4);
            SCRATCH.set(scratch);
        }
        return scratch.fill((byte) 0);
    }

    /** What a function of a handle and an output gives, or 0 if it fails. */
    static long ask(Entry entry, long handle) {
        MemorySegment out = scratch();
        return call(entry, handle, out.address()) == CUDA_SUCCESS ? out.get(JAVA_LONG, 0) : 0;
    }

    /** An attribute of an address: 0 for memory that the driver does not know, or -1 for no answer. */
    static long attribute(int attribute, long address) {
        MemorySegment words = scratch();
        long at = words.address();
        words.setAtIndex(JAVA_LONG, 0, attribute);
        words.setAtIndex(JAVA_LONG, 1, at + 2 * Long.BYTES);
        boolean answered = call(POINTER_ATTRIBUTES, 1, at, at + Long.BYTES, address, 0, 0) == CUDA_SUCCESS;
        return answered ? words.getAtIndex(JAVA_LONG, 2) : -1;
    }

    /** Runs calls that would otherwise spoil a capture that some thread has begun. */
    static void besideCaptures(Runnable calls) {
        int mode = exchangeCaptureMode(Cuda.CU_STREAM_CAPTURE_MODE_RELAXED);
        try {
            calls.run();
        } finally {
            exchangeCaptureMode(mode);
        }
    }

    /** Makes a call in a context that need not be current. */
    static int callIn(long context, Entry entry, long a, long b) {
        int result = call(PUSH_CONTEXT, context, 0);
        if (result == CUDA_SUCCESS) {
            result = call(entry, a, b);
            call(POP_CONTEXT, 0, 0);
        }
        return result;
    }

    private static int exchangeCaptureMode(int mode) {
        MemorySegment inOut = scratch();
        inOut.set(JAVA_INT, 0, mode);
        call(EXCHANGE_CAPTURE_MODE, inOut.address(), 0);
        return inOut.get(JAVA_INT, 0);
    }
}
