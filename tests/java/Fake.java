import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import cuload.Cuload;
import cuload.UnsignedLong;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;

/** This native thread's fake_state of tests/fake/fake.h, in the driver that has been loaded. */
@SuppressWarnings("restricted")
final class Fake {
    private static final MethodHandle STATE = Linker.nativeLinker().downcallHandle(
            SymbolLookup.libraryLookup(Cuload.driverPath().orElseThrow(), Arena.global())
                    .find("fake_thread_state").orElseThrow(),
            FunctionDescriptor.of(ADDRESS));

    // The offsets of its members.
    private static final long SYMBOL = 0;
    private static final long SIZE = 8;
    private static final long ARGUMENTS = 16;
    private static final long CALLS = ARGUMENTS + 256;
    private static final long RESULT = CALLS + UnsignedLong.SIZE;

    private Fake() {}

    static String symbol() {
        return Cuload.string(state().get(ADDRESS, SYMBOL));
    }

    static byte[] arguments() {
        return state().asSlice(ARGUMENTS, state().get(JAVA_LONG, SIZE)).toArray(JAVA_BYTE);
    }

    /** The 8 bytes at this offset of the arguments. */
    static long word(long offset) {
        return state().get(JAVA_LONG_UNALIGNED, ARGUMENTS + offset);
    }

    static long calls() {
        return UnsignedLong.get(state(), CALLS);
    }

    static void answer(int result) {
        state().set(JAVA_INT, RESULT, result);
    }

    private static MemorySegment state() {
        try {
            return ((MemorySegment) STATE.invokeExact()).reinterpret(RESULT + Integer.BYTES);
        } catch (Throwable thrown) {
            throw new AssertionError(thrown);
        }
    }
}
