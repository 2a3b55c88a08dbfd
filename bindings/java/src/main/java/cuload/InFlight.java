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
import java.util.concurrent.locks.LockSupport;

/**
 * What queued work still uses. An event follows each piece of work, and a daemon thread lets go
 * of what those that have passed were keeping. A host function in its place would stall the stream.
 */
final class InFlight {
    private static final long POLL_NANOSECONDS = 10_000_000;

    private static final Entry CONTEXT_OF = new Entry("cuStreamGetCtx");
    private static final Entry CREATE = new Entry("cuEventCreate");
    private static final Entry RECORD = new Entry("cuEventRecord");
    private static final Entry QUERY = new Entry("cuEventQuery");
    private static final Entry SYNCHRONIZE = new Entry("cuEventSynchronize");
    private static final Entry DESTROY = new Entry("cuEventDestroy_v2");

    /** Anyone may add. Only a thread that holds this queue's monitor removes. */
    private static final Queue<Work> PENDING = new ConcurrentLinkedQueue<>();
    private static final Map<Long, Queue<Long>> IDLE_EVENTS_BY_CONTEXT = new ConcurrentHashMap<>();

    private static volatile Thread poller;
    private static volatile boolean pollerSleeps;

    private record Work(List<Kept> kept, Streams.Key stream, long event, Queue<Long> idleEvents) {
        void finish() {
            Kept.releaseAll(kept);
            idleEvents.add(event);
        }
    }

    private InFlight() {}

    /** Keeps these until a stream has done all that it has now. */
    static void keep(List<Kept> used, long stream) {
        long context = Driver.ask(CONTEXT_OF, stream);
        Queue<Long> idle = IDLE_EVENTS_BY_CONTEXT.computeIfAbsent(context, first -> new ConcurrentLinkedQueue<>());
        Long spare = idle.poll();
        long event = spare != null ? spare : createEvent(context);
        if (event == 0 || Driver.call(RECORD, event, stream) != CUDA_SUCCESS) {
            if (event != 0) {
                idle.add(event);
            }
            Streams.synchronize(stream);
            return;
        }
        PENDING.add(new Work(Kept.retainAll(used), Streams.Key.of(stream), event, idle));
        if (poller == null) {
            startPoller();
        } else if (pollerSleeps) {
            LockSupport.unpark(poller);
        }
    }

    /** Waits for all work and destroys the events, which must not outlive their contexts. */
    static void drain() {
        if (IDLE_EVENTS_BY_CONTEXT.isEmpty()) {
            return;
        }
        synchronized (PENDING) {
            Driver.besideCaptures(() -> {
                for (int left = PENDING.size(); left > 0; left--) {
                    Work work = PENDING.remove();
                    Driver.call(SYNCHRONIZE, work.event, 0);
                    work.finish();
                }
                for (Queue<Long> idle : IDLE_EVENTS_BY_CONTEXT.values()) {
                    for (Long event = idle.poll(); event != null; event = idle.poll()) {
                        Driver.call(DESTROY, event, 0);
                    }
                }
            });
        }
    }

    private static long createEvent(long context) {
        MemorySegment out = Driver.scratch();
        Driver.callIn(context, CREATE, out.address(), Cuda.CU_EVENT_DISABLE_TIMING);
        return out.get(JAVA_LONG, 0);
    }

    private static synchronized void startPoller() {
        if (poller == null) {
            Thread thread = new Thread(null, InFlight::poll, "cuload", 0, false);
            thread.setDaemon(true);
            thread.setContextClassLoader(null);
            thread.start();
            poller = thread;
        }
        LockSupport.unpark(poller);
    }

    private static void poll() {
        while (true) {
            Thread.interrupted(); // It would keep the thread from parking.
            pollerSleeps = true;
            if (PENDING.isEmpty()) {
                LockSupport.park();
                continue;
            }
            pollerSleeps = false;
            LockSupport.parkNanos(POLL_NANOSECONDS);
            synchronized (PENDING) {
                Driver.besideCaptures(InFlight::finishWhatIsDone);
            }
        }
    }

    private static void finishWhatIsDone() {
        Set<Streams.Key> busy = new HashSet<>();
        Iterator<Work> all = PENDING.iterator();
        for (int left = PENDING.size(); left > 0; left--) {
            Work work = all.next();
            // After any other failure the context runs nothing more.
            if (busy.contains(work.stream) || Driver.call(QUERY, work.event, 0) == Cuda.CUDA_ERROR_NOT_READY) {
                busy.add(work.stream);
            } else {
                all.remove();
                work.finish();
            }
        }
    }
}
