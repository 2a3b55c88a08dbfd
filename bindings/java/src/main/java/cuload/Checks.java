package cuload;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;

/**
 * What only Java can know of an argument: whether its segment holds what the call reads or writes.
 * NULL always passes, and is for the loader to judge. {@code what} is "function: parameter".
 */
final class Checks {
    private Checks() {}

    static void reads(String what, MemorySegment segment, long count, int size) {
        requireNative(what, segment);
        boolean fits = count >= 0 && count <= Long.MAX_VALUE / size && count * size <= segment.byteSize();
        if (!fits && segment.address() != 0) {
            throw tooSmall(what, segment, count, size);
        }
    }

    static void writes(String what, MemorySegment segment, long count, int size) {
        reads(what, segment, count, size);
        if (segment.isReadOnly() && segment.address() != 0) {
            throw new IllegalArgumentException(what + " is read-only, and the call writes to it");
        }
    }

    /**
     * Checks a buffer for text whose size the library has reported, and writes the final NUL, which
     * some releases leave out. Others write a NUL even for a size of 0. So for an empty buffer this
     * gives false, and the library must not be called.
     */
    static boolean receivesText(String what, MemorySegment segment, long size) {
        writes(what, segment, size, 1);
        if (segment.address() == 0) {
            return true;
        }
        if (segment.byteSize() == 0) {
            return false;
        }
        segment.set(JAVA_BYTE, Math.max(size - 1, 0), (byte) 0);
        return true;
    }

    /** The version with which a struct begins, or 0 if there is no room for one. */
    static int version(String what, MemorySegment struct) {
        return present(what, struct) && struct.byteSize() >= Integer.BYTES ? struct.get(JAVA_INT_UNALIGNED, 0) : 0;
    }

    /** Checks a struct's count against the length of the array beside it. The struct has been checked. */
    static void bounded(String what, MemorySegment struct, int offset, int most) {
        boolean isNull = struct.isNative() && struct.address() == 0;
        if (!isNull && Integer.compareUnsigned(struct.get(JAVA_INT_UNALIGNED, offset), most) > 0) {
            throw new IllegalArgumentException(what + " must be at most " + most + ", the length of its array");
        }
    }

    /** Checks a struct that ends in a count of bytes and the first 4 of those. Its fixed part has been checked. */
    static void tail(String what, MemorySegment struct, int size) {
        if (struct.address() != 0) {
            int start = size - Integer.BYTES;
            reads(what, struct, start + count(struct.asSlice(start - Integer.BYTES), Integer.BYTES), 1);
        }
    }

    /** The number of {@code size} bytes in a segment that has been checked, or 0 for NULL. */
    static long count(MemorySegment segment, int size) {
        if (segment.address() == 0) {
            return 0;
        }
        return size == Long.BYTES
                ? segment.get(JAVA_LONG_UNALIGNED, 0)
                : Integer.toUnsignedLong(segment.get(JAVA_INT_UNALIGNED, 0));
    }

    /** How many pieces cover a whole, both being size_t. A piece of 0 is for the driver to refuse. */
    static long pieces(long whole, long piece) {
        return whole == 0 || piece == 0 ? 0 : Long.divideUnsigned(whole - 1, piece) + 1;
    }

    static void string(String what, MemorySegment segment) {
        if (!present(what, segment)) {
            return;
        }
        // Most strings fill their segment. But a bare address may have been given a size that is not all mapped.
        boolean isSizeReal = !Arenas.isGlobal(segment) && segment.byteSize() < Integer.MAX_VALUE;
        if (isSizeReal && segment.byteSize() > 0 && segment.get(JAVA_BYTE, segment.byteSize() - 1) == 0) {
            return;
        }
        if (indexOfNul(segment) < 0) {
            throw new IllegalArgumentException(
                    what + " has no terminating NUL in its " + segment.byteSize() + " bytes");
        }
    }

    /** -1 if there is none. */
    static long indexOfNul(MemorySegment text) {
        for (long i = 0; i < text.byteSize(); i++) {
            if (text.get(JAVA_BYTE, i) == 0) {
                return i;
            }
        }
        return -1;
    }

    /** For a struct's view, which may lie on the heap and is never NULL. */
    static void holds(MemorySegment segment, MemoryLayout layout) {
        if (segment.byteSize() < layout.byteSize()) {
            throw tooSmall(layout.name().orElseThrow(), segment, layout.byteSize(), 1);
        }
    }

    /** Whether there is memory to check. */
    static boolean present(String what, MemorySegment segment) {
        requireNative(what, segment);
        return segment.address() != 0;
    }

    private static void requireNative(String what, MemorySegment segment) {
        if (segment == null) {
            throw new NullPointerException(what + " is null: for no memory, pass MemorySegment.NULL");
        }
        if (!segment.isNative()) {
            throw new IllegalArgumentException(what + " is on the Java heap: allocate it in an Arena");
        }
    }

    private static RuntimeException tooSmall(String what, MemorySegment segment, long count, int size) {
        if (count < 0) {
            return new IllegalArgumentException(what + " has the negative length " + count);
        }
        String needed = size == 1 || count == 1 ? count * size + " bytes" : count + " x " + size + " bytes";
        String hint = segment.byteSize() == 0 ? " (reinterpret gives a bare address its size)" : "";
        return new IllegalArgumentException(
                what + " needs " + needed + ", and the segment has " + segment.byteSize() + hint);
    }
}
