package cuload;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.ADDRESS_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * Source text, PTX and binary images. Some editors begin a file with a byte order mark, which
 * NVIDIA's compilers take for a syntax error. {@code what} is "function: parameter".
 */
@SuppressWarnings("restricted")
final class Sources {
    private static final int MARK_SIZE = 3;
    /** That of the struct with which nvcc points at a fat binary. */
    private static final int WRAPPER_SIZE = 24;

    private Sources() {}

    /** A cubin or a fat binary says in its headers how long it is. PTX ends at a NUL. */
    static void checkImage(String what, MemorySegment image) {
        if (Checks.present(what, image) && !isWholeBinary(what, image)) {
            Checks.string(what, image);
        }
    }

    /** What to pass for a string or an image that has been checked. */
    static MemorySegment withoutMark(MemorySegment text) {
        return hasMark(text) ? text.asSlice(MARK_SIZE) : text;
    }

    /** What to pass for an array of strings that has been checked: a copy, if any string has a mark. */
    static MemorySegment withoutMarks(Call call, String what, MemorySegment strings, long count) {
        MemorySegment passed = strings;
        for (long i = 0; i < count && strings.address() != 0; i++) {
            MemorySegment text = strings.getAtIndex(ADDRESS_UNALIGNED, i).reinterpret(MARK_SIZE);
            if (hasMark(text)) {
                if (passed == strings) {
                    long size = count * ADDRESS.byteSize();
                    passed = call.temporaryFor(what, strings, size).copyFrom(strings.asSlice(0, size));
                }
                passed.setAtIndex(ADDRESS, i, withoutMark(text));
            }
        }
        return passed;
    }

    /**
     * What to pass for an image that comes with its size, in a segment that has been checked for that.
     * Text is copied if it has a mark, or ends in no NUL: the driver reads to one whatever the size.
     */
    static MemorySegment sized(String what, MemorySegment segment, long size) {
        if (segment.address() == 0 || size == 0 || isWholeBinary(what, segment.asSlice(0, size))) {
            return segment;
        }
        MemorySegment text = segment.asSlice(0, size);
        boolean ends = text.get(JAVA_BYTE, size - 1) == 0
                || size < segment.byteSize() && segment.get(JAVA_BYTE, size) == 0;
        if (ends && !hasMark(text)) {
            refuseNulInPtx(what, text);
            return segment;
        }
        MemorySegment copy = Arena.ofAuto().allocate(size + 1, Long.BYTES).copyFrom(text);
        if (hasMark(text)) {
            // With spaces in its place, the size that the program gave still holds.
            copy.asSlice(0, MARK_SIZE).fill((byte) ' ');
        }
        refuseNulInPtx(what, copy);
        return copy;
    }

    /** Reads no byte beyond the first that differs, so none beyond a string's NUL. */
    private static boolean hasMark(MemorySegment text) {
        return text.address() != 0 && text.byteSize() >= MARK_SIZE
                && text.get(JAVA_BYTE, 0) == (byte) 0xEF
                && text.get(JAVA_BYTE, 1) == (byte) 0xBB
                && text.get(JAVA_BYTE, 2) == (byte) 0xBF;
    }

    /**
     * PTX begins with a comment or a directive, and no binary input does. A linker stops at a NUL,
     * and takes what came before it for the whole.
     */
    private static void refuseNulInPtx(String what, MemorySegment code) {
        long first = skipBlanks(code, 0);
        if (first == code.byteSize() || "/.#".indexOf(code.get(JAVA_BYTE, first)) < 0) {
            return;
        }
        long nul = Checks.indexOfNul(code);
        if (nul >= 0 && skipBlanks(code, nul) < code.byteSize()) {
            throw new IllegalArgumentException(what + " is PTX with a NUL at byte " + nul + ", before its end");
        }
    }

    private static long skipBlanks(MemorySegment text, long from) {
        long at = from;
        while (at < text.byteSize() && "\0 \t\r\n".indexOf(text.get(JAVA_BYTE, at)) >= 0) {
            at++;
        }
        return at;
    }

    /** False for text. Throws for a binary that is cut short. */
    private static boolean isWholeBinary(String what, MemorySegment image) {
        long size = Extents.ofImage(image);
        Checks.reads(what, image, size == Extents.WRAPPER ? WRAPPER_SIZE : size, 1);
        return size != 0;
    }
}
