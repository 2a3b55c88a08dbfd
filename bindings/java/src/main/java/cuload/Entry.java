package cuload;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/**
 * One function of libcuload. The JIT folds the fields of a constant record. The handle takes the
 * address as its first argument: binding it would spin one more method handle for each function.
 */
@SuppressWarnings("restricted")
record Entry(String symbol, MemorySegment address, MethodHandle handle) {
    static Entry link(String symbol, MemoryLayout... params) {
        return link(symbol, FunctionDescriptor.of(JAVA_INT, params));
    }

    /** For a function that neither waits nor calls Java: the thread's state is not switched. */
    static Entry linkCritical(String symbol, MemoryLayout... params) {
        // Loads the driver here, since inside the call that would hold up every garbage collection.
        Cuload.hasSymbol(symbol);
        return link(symbol, FunctionDescriptor.of(JAVA_INT, params), Linker.Option.critical(false));
    }

    static Entry link(String symbol, FunctionDescriptor descriptor, Linker.Option... options) {
        MemorySegment address = Library.SYMBOLS.find(symbol).orElse(null);
        return new Entry(symbol, address, Linker.nativeLinker().downcallHandle(descriptor, options));
    }

    @Override
    public MemorySegment address() {
        if (address == null) {
            throw new UnsupportedOperationException(symbol + " is not in this platform's libcuload");
        }
        return address;
    }

    /** Every result passes through here, on the native thread that got it. */
    int returned(int result) {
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
}
