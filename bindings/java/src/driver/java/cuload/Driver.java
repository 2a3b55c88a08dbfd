package cuload;

import static cuload.Cuda.CUDA_SUCCESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemorySegment;
import java.util.Objects;

/** The binding's own calls of the driver, whose failures are never taken for the program's. */
final class Driver {
    private static final long NO_ANSWER = -1;

    private static final Entry EXCHANGE_CAPTURE_MODE = entry("cuThreadExchangeStreamCaptureMode");
    private static final Entry POINTER_ATTRIBUTES = entry("cuPointerGetAttributes");
    private static final Entry PUSH_CONTEXT = entry("cuCtxPushCurrent_v2");
    private static final Entry POP_CONTEXT = entry("cuCtxPopCurrent_v2");
    private static final Entry ERROR_NAME = entry("cuGetErrorName");
    private static final Entry ERROR_STRING = entry("cuGetErrorString");

    private Driver() {}

    static Entry entry(String symbol) {
        return new Entry(Library.CUDA, symbol);
    }

    static int call(Entry entry, long a, long b) {
        return entry.callQuietly(a, b, 0, 0);
    }

    /** Null for a code that the driver does not know. */
    static String nameOf(int result) {
        return ERROR_NAME.text(ask(ERROR_NAME, result));
    }

    static String textOf(int result) {
        return Objects.requireNonNullElse(ERROR_STRING.text(ask(ERROR_STRING, result)), "unknown to this driver");
    }

    /** What a function of a handle and an output gives, or 0 if it fails. */
    static long ask(Entry entry, long handle) {
        MemorySegment out = Scratch.zeroed();
        return call(entry, handle, out.address()) == CUDA_SUCCESS ? out.get(JAVA_LONG, 0) : 0;
    }

    /** An attribute of an address: 0 for memory that the driver does not know, or NO_ANSWER. */
    static long attribute(int attribute, long address) {
        MemorySegment words = Scratch.zeroed();
        MemorySegment pointers = words.asSlice(Long.BYTES);
        MemorySegment value = words.asSlice(2 * Long.BYTES);
        words.set(JAVA_INT, 0, attribute);
        pointers.set(JAVA_LONG, 0, value.address());
        int result = POINTER_ATTRIBUTES.callQuietly(1, words.address(), pointers.address(), address);
        return result == CUDA_SUCCESS ? value.get(JAVA_LONG, 0) : NO_ANSWER;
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
        MemorySegment inOut = Scratch.zeroed();
        inOut.set(JAVA_INT, 0, mode);
        call(EXCHANGE_CAPTURE_MODE, inOut.address(), 0);
        return inOut.get(JAVA_INT, 0);
    }
}
