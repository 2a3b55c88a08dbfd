package cuload;

import static cuload.Cuda.CUDA_SUCCESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;

/** Captures that are under way. One that fails takes its graph with it, which nobody then destroys. */
@SuppressWarnings("restricted")
final class Captures {
    private static final Entry INFO = new Entry("cuStreamGetCaptureInfo_v2");
    private static final int STATUS = 0;
    private static final int ID = 1;
    private static final int LAST_NODES = 2;
    private static final int LAST_NODE_COUNT = 3;
    private static final long NO_ID = -1;

    /** A capture that has failed no longer tells its id. */
    private static final Map<Streams.Key, Capture> BY_FIRST_STREAM = new ConcurrentHashMap<>();

    /** {@code kept} lasts as long as the capture, and {@code undo} is for one that fails. */
    private record Capture(long id, List<Kept> kept, Queue<Runnable> undo) {
        void end(boolean succeeded) {
            Kept.releaseAll(kept);
            if (!succeeded) {
                undo.forEach(Runnable::run);
            }
        }
    }

    private Captures() {}

    /** A graph that the program gave is the program's to destroy, whatever comes of the capture. */
    static void begins(Call call, long stream, boolean intoGivenGraph) {
        call.onSuccess(() -> {
            long id = intoGivenGraph ? NO_ID : info(stream).getAtIndex(JAVA_LONG, ID);
            Capture capture = new Capture(id, Kept.retainAll(call.kept), new ConcurrentLinkedQueue<>());
            Capture abandoned = BY_FIRST_STREAM.put(Streams.Key.of(stream), capture);
            if (abandoned != null) {
                abandoned.end(false);
            }
        });
    }

    static void ends(Call call, long stream) {
        Streams.Key key = Streams.Key.of(stream);
        if (BY_FIRST_STREAM.containsKey(key)) {
            call.onSuccess(() -> end(key, true));
            call.onFailure(() -> {
                if (!Streams.isCapturing(stream)) {
                    end(key, false);
                }
            });
        }
    }

    /** The call adds a node, on which the stream's next work will depend. A copy of nothing may add none. */
    static void captures(Call call, long stream) {
        List<Long> before = lastNodes(info(stream));
        call.onSuccess(() -> {
            MemorySegment info = info(stream);
            long id = info.getAtIndex(JAVA_LONG, ID);
            if (info.getAtIndex(JAVA_LONG, STATUS) == Cuda.CU_STREAM_CAPTURE_STATUS_NONE) {
                throw new IllegalStateException("the driver does not say which node it has captured,"
                        + " so nothing can keep what that uses: end the capture and discard it");
            }
            for (long node : lastNodes(info)) {
                if (before.contains(node)) {
                    continue;
                }
                Graphs.keep(node, call.kept);
                for (Capture capture : BY_FIRST_STREAM.values()) {
                    if (capture.id == id) {
                        capture.undo.add(Graphs.forgetting(List.of(node)));
                    }
                }
            }
        });
    }

    private static void end(Streams.Key key, boolean succeeded) {
        Capture capture = BY_FIRST_STREAM.remove(key);
        if (capture != null) {
            capture.end(succeeded);
        }
    }

    private static List<Long> lastNodes(MemorySegment info) {
        MemorySegment nodes = MemorySegment.ofAddress(info.getAtIndex(JAVA_LONG, LAST_NODES))
                .reinterpret(info.getAtIndex(JAVA_LONG, LAST_NODE_COUNT) * Long.BYTES);
        return Arrays.stream(nodes.toArray(JAVA_LONG)).boxed().toList();
    }

    /** The words that the constants name; all 0 if the driver does not say. */
    private static MemorySegment info(long stream) {
        MemorySegment words = Driver.scratch();
        long at = words.address();
        int result = Driver.call(INFO, stream, at, at + ID * Long.BYTES, 0,
                at + LAST_NODES * Long.BYTES, at + LAST_NODE_COUNT * Long.BYTES);
        return result == CUDA_SUCCESS ? words : Driver.scratch();
    }
}
