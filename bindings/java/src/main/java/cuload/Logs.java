package cuload;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Adds what a compiler or linker said to the failure that has just been recorded. */
final class Logs {
    private Logs() {}

    /** Before the call, for an output that a failure may or may not write. */
    static void clear(MemorySegment out) {
        if (out.address() != 0) {
            out.set(JAVA_LONG_UNALIGNED, 0, 0);
        }
    }

    static void ofHandle(Entry size, Entry log, long handle) {
        Failure failure = Failure.last();
        if (failure.reason() != null || handle == 0) {
            return;
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment bytes = arena.allocate(JAVA_LONG);
            if (size.callQuietly(handle, bytes.address(), 0, 0) == Library.SUCCESS) {
                MemorySegment text = arena.allocate(bytes.get(JAVA_LONG, 0) + 1);
                log.callQuietly(handle, text.address(), 0, 0);
                failure.recordLog(text.getString(0));
            }
        }
    }

    static void ofText(long address) {
        if (address != 0) {
            Failure.last().recordLog(Cuload.string(MemorySegment.ofAddress(address)));
        }
    }
}
