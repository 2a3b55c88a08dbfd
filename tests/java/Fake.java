import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import cuload.Cuload;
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

    private Fake() {}

    static String symbol() {
        return Cuload.string(state().get(ADDRESS, 0));
    }

    static byte[] arguments() {
        return state().asSlice(16, state().get(JAVA_LONG, 8)).toArray(JAVA_BYTE);
    }

    /** The 8 bytes at this offset of the arguments. */
    static long word(long offset) {
        return state().get(JAVA_LONG_UNALIGNED, 16 + offset);
    }

    static long calls() {
        return state().get(JAVA_LONG, 272);
    }

    static void answer(int result) {
        state().set(JAVA_INT, 280, result);
    }

    private static MemorySegment state() {
        try {
            return ((MemorySegment) STATE.invokeExact()).reinterpret(288);
        } catch (Throwable thrown) {
            throw new AssertionError(thrown);
        }
    }
}
