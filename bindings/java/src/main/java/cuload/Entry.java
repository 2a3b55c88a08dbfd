package cuload;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/**
 * One function of libcuload. The JIT folds the fields of a constant record.
 *
 * <p>Linking a signature takes milliseconds, so nearly all functions share three, made of words.
 * On every 64-bit platform an integer or a pointer has a register or stack slot to itself, and a
 * function never sees the arguments beyond its own.
 */
@SuppressWarnings("restricted")
record Entry(String symbol, MemorySegment address) {
    Entry(String symbol) {
        this(symbol, Library.SYMBOLS.find(symbol).orElse(null));
    }

    /** The handle takes the function's address first, and gives the whole register of its result. */
    static MethodHandle link(MemoryLayout... params) {
        return Linker.nativeLinker().downcallHandle(FunctionDescriptor.of(JAVA_LONG, params));
    }

    @Override
    public MemorySegment address() {
        if (address == null) {
            throw new UnsupportedOperationException(symbol + " is not in this platform's libcuload");
        }
        return address;
    }

    long call(long a, long b, long c, long d, long e, long f) {
        try {
            return (long) Plain.HANDLE.invokeExact(address(), a, b, c, d, e, f);
        } catch (Throwable thrown) {
            throw unchecked(thrown);
        }
    }

    /** For the loader's own functions, of which none has a second parameter. */
    long call(long argument) {
        return call(argument, 0, 0, 0, 0, 0);
    }

    /** The segments are those that the words point into. The linker holds their arenas open. */
    long callHolding(
            long a, long b, long c, long d, long e, long f, MemorySegment x, MemorySegment y, MemorySegment z) {
        try {
            return (long) Holding.HANDLE.invokeExact(address(), a, b, c, d, e, f, x, y, z);
        } catch (Throwable thrown) {
            throw unchecked(thrown);
        }
    }

    /**
     * For a function that neither waits nor calls Java: the thread's state is not switched. More
     * than four words would not reach the linker's stub in registers.
     */
    long callCritical(long a, long b, long c, long d) {
        try {
            return (long) Critical.HANDLE.invokeExact(address(), a, b, c, d);
        } catch (Throwable thrown) {
            throw unchecked(thrown);
        }
    }

    /** Every CUresult passes through here, on the native thread that got it. */
    int result(long returned) {
        int result = (int) returned;
        if (result != Cuda.CUDA_SUCCESS && result != Cuda.CUDA_ERROR_NOT_READY) {
            Failure.record(symbol, result);
        }
        return result;
    }

    /** A downcall declares Throwable, but throws nothing that is checked. */
    static RuntimeException unchecked(Throwable thrown) {
        if (thrown instanceof Error error) {
            throw error;
        }
        return (RuntimeException) thrown;
    }

    private static final class Plain {
        static final MethodHandle HANDLE = link(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);
    }

    private static final class Holding {
        static final MethodHandle HANDLE = link(
                JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, ADDRESS, ADDRESS, ADDRESS);
    }

    private static final class Critical {
        static final MethodHandle HANDLE = Linker.nativeLinker().downcallHandle(
                FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG),
                Linker.Option.critical(false));

        static {
            // Loads the driver, which inside a critical call would hold up every garbage collection.
            Cuload.driverVersion();
        }
    }
}
