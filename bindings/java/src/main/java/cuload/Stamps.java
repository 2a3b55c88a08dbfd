package cuload;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.MemorySegment;

/** For structs that begin with a version, by which the library knows their layout. */
final class Stamps {
    private Stamps() {}

    static MemorySegment stamped(MemorySegment structs, long size, int version) {
        for (long offset = 0; offset < structs.byteSize(); offset += size) {
            structs.set(JAVA_INT, offset, version);
        }
        return structs;
    }
}
