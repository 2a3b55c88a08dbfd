package cuload;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.invoke.MethodHandle;

/** A way to call C. As with an {@link Entry}, making one never throws: calls try again. */
@SuppressWarnings("restricted")
record Signature(MemoryLayout[] params, boolean critical, MethodHandle early) {
    static Signature of(MemoryLayout... params) {
        return new Signature(params, false, tryToLink(params, false));
    }

    static Signature critical(MemoryLayout... params) {
        return new Signature(params, true, tryToLink(params, true));
    }

    /** The handle takes the function's address first, and gives the whole register of its result. */
    MethodHandle handle() {
        return early != null ? early : link(params, critical);
    }

    private static MethodHandle tryToLink(MemoryLayout[] params, boolean critical) {
        try {
            return link(params, critical);
        } catch (RuntimeException | Error reportedByTheCall) {
            return null;
        }
    }

    private static MethodHandle link(MemoryLayout[] params, boolean critical) {
        FunctionDescriptor descriptor = FunctionDescriptor.of(JAVA_LONG, params);
        return critical
                ? Linker.nativeLinker().downcallHandle(descriptor, Linker.Option.critical(false))
                : Linker.nativeLinker().downcallHandle(descriptor);
    }
}
