package cuload;

import java.lang.foreign.MemorySegment;
import java.util.List;

/** Work that a call puts on a stream, or that a capture takes into a graph instead. */
final class Streams {
    private static final Entry IS_CAPTURING = Driver.entry("cuStreamIsCapturing");
    private static final Entry SYNCHRONIZE = Driver.entry("cuStreamSynchronize");

    /** Tells streams apart, though all threads' own streams have one handle. */
    record Key(long stream, Thread thread) {
        static Key of(long stream) {
            return new Key(stream, stream == Cuda.CU_STREAM_PER_THREAD ? Thread.currentThread() : null);
        }

        boolean hasEndedWithItsThread() {
            return thread != null && !thread.isAlive();
        }
    }

    private Streams() {}

    /** A stream of a per-thread function, as the legacy functions name it. */
    static long perThread(long stream) {
        return stream == 0 ? Cuda.CU_STREAM_PER_THREAD : stream;
    }

    /** The call queues work that uses what it keeps. */
    static void queues(Call call, long stream) {
        if (call.kept.isEmpty() || !Kept.anyCanEnd(call.kept) && Captures.areNone()) {
            return;
        }
        if (isCapturing(stream)) {
            Captures.captures(call, stream);
            return;
        }
        for (int i = call.kept.size() - 1; i >= 0; i--) {
            if (call.kept.get(i) instanceof Kept.Memory memory && Placement.needsNothing(memory.segment())) {
                call.kept.remove(i);
            }
        }
        runs(call, stream, call.kept);
    }

    /** The call queues a callback. This gives the pointer to pass for it. */
    static MemorySegment queuesCallback(Call call, long stream, MemorySegment callback) {
        if (call.kept.isEmpty()) {
            return callback;
        }
        if (isCapturing(stream)) {
            Captures.captures(call, stream);
        } else if (call.kept.getFirst() instanceof Stub stub) {
            Stub once = Callbacks.once(call, stub);
            // Once a context has failed the driver skips host functions, though it still calls other callbacks.
            if (once.isA(CUhostFn.class)) {
                call.onSuccess(() -> InFlight.watch(once, stream));
            }
            return MemorySegment.ofAddress(once.address());
        } else {
            runs(call, stream, call.kept);
        }
        return callback;
    }

    /**
     * The call starts work that uses these. If closing an arena could free one, the call holds that
     * arena and waits for the work. Otherwise they are kept until the work is done.
     */
    static void runs(Call call, long stream, List<Kept> used) {
        boolean waits = false;
        for (Kept each : used) {
            if (each instanceof Kept.Memory memory && Arenas.isCloseable(memory.segment())) {
                Arenas.requireOpen(memory.what(), memory.segment());
                if (!Placement.isDrivers(memory.segment())) {
                    call.uses(memory.what(), memory.segment());
                    waits = true;
                }
            }
        }
        if (waits) {
            call.onSuccess(() -> synchronize(stream));
        } else if (needsKeeping(used)) {
            call.onSuccess(() -> InFlight.keep(used, stream));
        }
    }

    /** A failure of the work is for the program's own next call to report. */
    static void synchronize(long stream) {
        Driver.besideCaptures(() -> Driver.call(SYNCHRONIZE, stream, 0));
    }

    /** Keeping a reference cannot stop an arena from being closed, so such memory does not count. */
    private static boolean needsKeeping(List<Kept> used) {
        for (Kept each : used) {
            if (each.canEnd() && !(each instanceof Kept.Memory memory && Arenas.isCloseable(memory.segment()))) {
                return true;
            }
        }
        return false;
    }

    static boolean isCapturing(long stream) {
        return Driver.ask(IS_CAPTURING, stream) != Cuda.CU_STREAM_CAPTURE_STATUS_NONE;
    }
}
