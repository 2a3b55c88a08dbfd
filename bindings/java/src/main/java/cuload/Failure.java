package cuload;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;

/**
 * A Java thread's last failed call, with the loader's reason or null if the driver failed it. The
 * loader keeps reasons by native thread, which a virtual thread leaves whenever it blocks, so the
 * reason is fetched before the call returns.
 */
record Failure(String symbol, int result, String reason) {
    static final ThreadLocal<Failure> LAST = new ThreadLocal<>();

    private static final Entry TAKE_ERROR =
            Entry.link("cuload_take_error", FunctionDescriptor.of(ADDRESS, JAVA_INT));

    static void record(String symbol, int result) {
        try {
            var reason = (MemorySegment) TAKE_ERROR.handle().invokeExact(TAKE_ERROR.address(), result);
            LAST.set(new Failure(symbol, result, Cuload.string(reason)));
        } catch (Throwable thrown) {
            throw Entry.unchecked(thrown);
        }
    }
}
