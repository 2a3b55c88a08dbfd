package cuload;

import java.lang.foreign.MemorySegment;

/**
 * A Java thread's last failed call, with the loader's reason or null if the driver failed it. The
 * loader keeps reasons by native thread, which a virtual thread leaves whenever it blocks, so the
 * reason is fetched before the call returns.
 */
record Failure(String symbol, int result, String reason) {
    static final ThreadLocal<Failure> LAST = new ThreadLocal<>();

    private static final Entry TAKE_ERROR = new Entry("cuload_take_error");

    static void record(String symbol, int result) {
        LAST.set(new Failure(symbol, result, takeReason(result)));
    }

    /** A reason that was left with the loader would go to a later failure of the same code. */
    static String takeReason(int result) {
        return Cuload.string(MemorySegment.ofAddress(TAKE_ERROR.call(result)));
    }
}
