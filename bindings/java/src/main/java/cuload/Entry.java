package cuload;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicReference;

/**
 * One function of a loader. The JIT folds the fields of a constant record.
 *
 * <p>Linking a signature takes milliseconds, so nearly all functions share a few, made of words.
 * On every 64-bit platform an integer or a pointer has a register or stack slot to itself, and a
 * function never sees the arguments beyond its own.
 *
 * <p>Entries are made in static initializers, and a class whose initializer throws can never be used.
 * So if the look-up fails there, {@code early} is null, and each call tries again to fill {@code late}.
 */
record Entry(Library library, String symbol, MemorySegment early, AtomicReference<MemorySegment> late) {
    Entry(Library library, String symbol) {
        this(library, symbol, tryToFind(library, symbol), new AtomicReference<>());
    }

    /** For a function that does not belong to a loader. */
    Entry(String symbol, MemorySegment address) {
        this(null, symbol, address, null);
    }

    private static MemorySegment tryToFind(Library library, String symbol) {
        try {
            return library.symbols().find(symbol).orElse(null);
        } catch (RuntimeException | Error reportedByTheCall) {
            return null;
        }
    }

    MemorySegment address() {
        if (early != null) {
            return early;
        }
        if (late.get() == null) {
            late.set(library.symbols().find(symbol).orElseThrow(
                    () -> new UnsupportedOperationException(symbol + " is not in this platform's lib" + library.stem)));
        }
        return late.get();
    }

    long call(long a, long b, long c, long d, long e, long f) {
        try {
            return (long) Plain.SIGNATURE.handle().invokeExact(address(), a, b, c, d, e, f);
        } catch (Throwable thrown) {
            throw unchecked(thrown);
        }
    }

    /** Faster than with six words, of which Java passes the last on the stack on x86-64. */
    long call(long a, long b, long c, long d) {
        try {
            return (long) Narrow.SIGNATURE.handle().invokeExact(address(), a, b, c, d);
        } catch (Throwable thrown) {
            throw unchecked(thrown);
        }
    }

    /** For the loader's own functions, of which none has a second parameter. */
    long call(long argument) {
        return call(argument, 0, 0, 0);
    }

    /** The segments are those that the words point into. The linker holds their arenas open. */
    long callHolding(
            long a, long b, long c, long d, long e, long f, MemorySegment x, MemorySegment y, MemorySegment z) {
        try {
            return (long) Holding.SIGNATURE.handle().invokeExact(address(), a, b, c, d, e, f, x, y, z);
        } catch (Throwable thrown) {
            throw unchecked(thrown);
        }
    }

    /**
     * For a function that neither waits nor calls Java: the thread's state is not switched. Garbage
     * collections wait for such a call, and a callback inside it ends the JVM.
     */
    long callCritical(long a, long b, long c, long d, long e, long f) {
        if (!library.searched) {
            // Loading the library inside a critical call would hold up every garbage collection.
            long returned = call(a, b, c, d, e, f);
            library.searched = true;
            return returned;
        }
        try {
            return (long) Critical.SIGNATURE.handle().invokeExact(address(), a, b, c, d, e, f);
        } catch (Throwable thrown) {
            throw unchecked(thrown);
        }
    }

    long callCritical(long a, long b, long c, long d) {
        if (!library.searched) {
            return callCritical(a, b, c, d, 0, 0);
        }
        try {
            return (long) NarrowCritical.SIGNATURE.handle().invokeExact(address(), a, b, c, d);
        } catch (Throwable thrown) {
            throw unchecked(thrown);
        }
    }

    /** For the binding's own calls, whose failures are never taken for the program's. */
    int callQuietly(long a, long b, long c, long d, long e, long f) {
        return quiet(call(a, b, c, d, e, f));
    }

    int callQuietly(long a, long b, long c, long d) {
        return quiet(call(a, b, c, d));
    }

    private int quiet(long returned) {
        int result = (int) returned;
        if (result != Library.SUCCESS) {
            takeReason(result);
        }
        return result;
    }

    /** Every result for the program passes through here, on the native thread that got it. */
    int result(long returned) {
        int result = (int) returned;
        if (library.isFailure(result)) {
            Failure.record(this, result);
        }
        return result;
    }

    /** For a function that returns the library's own text. */
    String text(long returned) {
        return Cuload.string(MemorySegment.ofAddress(returned));
    }

    /** Takes the loader's reason, or null. Left there, it would be blamed for a later failure with this code. */
    String takeReason(int result) {
        return text(library.own("take_error").call(result));
    }

    /** A downcall declares Throwable, but throws nothing that is checked. */
    static RuntimeException unchecked(Throwable thrown) {
        if (thrown instanceof Error error) {
            throw error;
        }
        return (RuntimeException) thrown;
    }

    private static final class Plain {
        static final Signature SIGNATURE =
                Signature.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);
    }

    private static final class Narrow {
        static final Signature SIGNATURE = Signature.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);
    }

    private static final class NarrowCritical {
        static final Signature SIGNATURE = Signature.critical(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);
    }

    private static final class Holding {
        static final Signature SIGNATURE = Signature.of(
                JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, ADDRESS, ADDRESS, ADDRESS);
    }

    private static final class Critical {
        static final Signature SIGNATURE =
                Signature.critical(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);
    }
}
