package cuload;

import static cuload.Cuda.CUDA_SUCCESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemorySegment;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * What queued work still uses. An event is recorded after each piece of work, and a daemon thread
 * releases what the work used once the event is done. Using a host function would stall the stream.
 */
final class InFlight {
    private static final long POLL_NANOSECONDS = 10_000_000;

    private static final Entry CREATE = Driver.entry("cuEventCreate");
    private static final Entry RECORD = Driver.entry("cuEventRecord");
    private static final Entry QUERY = Driver.entry("cuEventQuery");
    private static final Entry SYNCHRONIZE = Driver.entry("cuEventSynchronize");
    private static final Entry DESTROY = Driver.entry("cuEventDestroy_v2");

    private static final Map<Long, Context> BY_CONTEXT = new ConcurrentHashMap<>();

    private static volatile Thread poller;
    private static volatile boolean pollerSleeps;

    /** {@code hostFunction} is null, or else the work is only to call it. */
    private record Work(List<Kept> kept, Stub hostFunction, Streams.Key stream, long event) {}

    private static final class Context {
        /** Anyone may add. Only a thread that holds the lock removes. */
        final Queue<Work> pending = new ConcurrentLinkedQueue<>();
        final Lock lock = new ReentrantLock();
        final Queue<Long> idleEvents = new ConcurrentLinkedQueue<>();
        /** Host functions that have not run, and that no event follows. */
        final Queue<Stub> unwatched = new ConcurrentLinkedQueue<>();

        /** {@code result} is what the driver has said of the event. */
        void finish(Work work, int result) {
            Kept.releaseAll(work.kept);
            idleEvents.add(work.event);
            if (work.hostFunction != null && !work.hostFunction.hasEnded()) {
                unwatched.add(work.hostFunction);
                if (result != CUDA_SUCCESS && result != Cuda.CUDA_ERROR_NOT_READY) {
                    work.hostFunction.abandon();
                }
            }
        }

        void finishWhatIsDone() {
            Set<Streams.Key> busy = new HashSet<>();
            Iterator<Work> all = pending.iterator();
            for (int left = pending.size(); left > 0; left--) {
                Work work = all.next();
                int result = busy.contains(work.stream) ? Cuda.CUDA_ERROR_NOT_READY : Driver.call(QUERY, work.event, 0);
                // After any other failure the context runs nothing more.
                if (result == Cuda.CUDA_ERROR_NOT_READY) {
                    busy.add(work.stream);
                } else {
                    all.remove();
                    finish(work, result);
                }
            }
        }

        /** A host function is not waited for: it may itself be waiting for the caller. */
        void finishAll() {
            for (int left = pending.size(); left > 0; left--) {
                Work work = pending.remove();
                finish(work, Driver.call(work.hostFunction == null ? SYNCHRONIZE : QUERY, work.event, 0));
            }
            for (Long event = idleEvents.poll(); event != null; event = idleEvents.poll()) {
                Driver.call(DESTROY, event, 0);
            }
            unwatched.removeIf(Stub::hasEnded);
        }
    }

    private InFlight() {}

    /** Keeps these until a stream has done all that it has now. */
    static void keep(List<Kept> used, long stream) {
        if (!follow(used, null, stream)) {
            Streams.synchronize(stream);
        }
    }

    /** A stream has been given a stub from {@link Stub#once}, which it skips if its context fails. */
    static void watch(Stub hostFunction, long stream) {
        if (!hostFunction.hasEnded() && !follow(List.of(), hostFunction, stream)) {
            of(Contexts.ofStream(stream)).unwatched.add(hostFunction);
        }
    }

    /**
     * Waits for the work that keeps anything in one context, and destroys the events, which must not
     * outlive that. Gives the action to run if the context then ends.
     */
    static Runnable drain(long handle) {
        Context context = BY_CONTEXT.get(handle);
        if (context == null) {
            return () -> {};
        }
        context.lock.lock();
        try {
            Driver.besideCaptures(context::finishAll);
        } finally {
            context.lock.unlock();
        }
        List<Stub> waiting = List.copyOf(context.unwatched);
        return () -> {
            waiting.forEach(Stub::release);
            context.unwatched.removeIf(Stub::hasEnded);
        };
    }

    /** Gives false if no event could be recorded. */
    private static boolean follow(List<Kept> used, Stub hostFunction, long stream) {
        long handle = Contexts.ofStream(stream);
        Context context = of(handle);
        Long spare = context.idleEvents.poll();
        long event = spare != null ? spare : createEvent(handle);
        if (event == 0 || Driver.call(RECORD, event, stream) != CUDA_SUCCESS) {
            if (event != 0) {
                context.idleEvents.add(event);
            }
            return false;
        }
        context.pending.add(new Work(Kept.retainAll(used), hostFunction, Streams.Key.of(stream), event));
        if (poller == null) {
            startPoller();
        } else if (pollerSleeps) {
            LockSupport.unpark(poller);
        }
        return true;
    }

    private static Context of(long handle) {
        return BY_CONTEXT.computeIfAbsent(handle, first -> new Context());
    }

    private static long createEvent(long context) {
        MemorySegment out = Scratch.zeroed();
        Driver.callIn(context, CREATE, out.address(), Cuda.CU_EVENT_DISABLE_TIMING);
        return out.get(JAVA_LONG, 0);
    }

    private static synchronized void startPoller() {
        if (poller == null) {
            Thread thread = new Thread(null, InFlight::pollForEver, "cuload", 0, false);
            thread.setDaemon(true);
            thread.setContextClassLoader(null);
            thread.start();
            poller = thread;
        }
        LockSupport.unpark(poller);
    }

    private static void pollForEver() {
        while (true) {
            Thread.interrupted(); // It would keep the thread from parking.
            pollerSleeps = true;
            if (BY_CONTEXT.values().stream().allMatch(context -> context.pending.isEmpty())) {
                LockSupport.park();
                continue;
            }
            pollerSleeps = false;
            LockSupport.parkNanos(POLL_NANOSECONDS);
            BY_CONTEXT.values().forEach(InFlight::poll);
        }
    }

    /** Skips a context that is being drained, so that it does not hold up the others. */
    private static void poll(Context context) {
        if (!context.pending.isEmpty() && context.lock.tryLock()) {
            try {
                Driver.besideCaptures(context::finishWhatIsDone);
            } finally {
                context.lock.unlock();
            }
        }
    }
}
