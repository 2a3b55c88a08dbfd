package cuload;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;

/** C's {@code unsigned long}, which has 8 bytes on Linux and 4 on Windows. */
public final class UnsignedLong {
    /** To allocate one, or an array. */
    public static final ValueLayout LAYOUT = (ValueLayout) Linker.nativeLinker().canonicalLayouts().get("long");

    /** In bytes. */
    public static final int SIZE = (int) LAYOUT.byteSize();

    private UnsignedLong() {}

    /** {@return the value at an offset in bytes} */
    public static long get(MemorySegment segment, long offset) {
        return SIZE == Long.BYTES
                ? segment.get(JAVA_LONG, offset)
                : Integer.toUnsignedLong(segment.get(JAVA_INT, offset));
    }

    /** Writes as many of the value's low bytes as there is room for. */
    public static void set(MemorySegment segment, long offset, long value) {
        if (SIZE == Long.BYTES) {
            segment.set(JAVA_LONG, offset, value);
        } else {
            segment.set(JAVA_INT, offset, (int) value);
        }
    }
}
