package cuload;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;

/** What the callback types share. */
@SuppressWarnings("restricted")
final class Callbacks {
    /**
     * Whether the driver may call Java from any entry point, as it calls a log callback from one
     * that fails. That is fatal inside a critical downcall, and the callback could close an arena
     * that the call is using, so from then on every call is an ordinary one that holds its arenas.
     */
    static volatile boolean registered;

    private Callbacks() {}

    static <T> MemorySegment stub(Arena arena, Class<T> type, FunctionDescriptor descriptor, T callback) {
        try {
            MethodHandle invoke =
                    MethodHandles.lookup().findVirtual(type, "invoke", descriptor.toMethodType());
            return Linker.nativeLinker().upcallStub(invoke.bindTo(callback), descriptor, arena);
        } catch (ReflectiveOperationException impossible) {
            throw new AssertionError(impossible);
        }
    }

    /** A pointer from the driver, as a segment of the size that it points at. */
    static MemorySegment sized(MemorySegment pointer, long size) {
        return pointer.address() == 0 ? pointer : pointer.reinterpret(size);
    }

    /** An exception that left a callback would end the JVM. */
    static void report(Throwable thrown) {
        Thread thread = Thread.currentThread();
        try {
            thread.getUncaughtExceptionHandler().uncaughtException(thread, thrown);
        } catch (Throwable ignored) {
            // As for a thread that dies, what the handler throws is dropped.
        }
    }
}
