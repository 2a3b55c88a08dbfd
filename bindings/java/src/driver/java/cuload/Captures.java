package cuload;

import static cuload.Cuda.CUDA_SUCCESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.BiPredicate;

/**
 * Captures that are under way. One that fails, or ends with its stream, context or thread, takes its
 * graph with it, which nobody then destroys.
 */
@SuppressWarnings("restricted")
final class Captures {
    private static final Entry INFO = Driver.entry("cuStreamGetCaptureInfo_v2");
    // The index of each of its outputs among the scratch words.
    private static final int STATUS = 0;
    private static final int GRAPH = 1;
    private static final int LAST_NODES = 2;
    private static final int LAST_NODE_COUNT = 3;
    private static final long NO_GRAPH = -1;

    /** Each is recorded when it begins, since the driver does not give the graph of one that has failed. */
    private static final Map<Streams.Key, Capture> BY_FIRST_STREAM = new ConcurrentHashMap<>();

    /** {@code kept} lasts as long as the capture, and {@code undo} is for one that fails. */
    private record Capture(long graph, long context, List<Kept> kept, Queue<Runnable> undo) {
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
        ending((key, capture) -> key.hasEndedWithItsThread()).run();
        call.onSuccess(() -> {
            long graph = intoGivenGraph ? NO_GRAPH : graphOf(stream);
            Capture capture = new Capture(
                    graph, Contexts.ofStream(stream), Kept.retainAll(call.kept), new ConcurrentLinkedQueue<>());
            Capture abandoned = BY_FIRST_STREAM.put(Streams.Key.of(stream), capture);
            if (abandoned != null) {
                abandoned.end(false);
            }
        });
    }

    static void ends(Call call, long stream) {
        Streams.Key key = Streams.Key.of(stream);
        Capture capture = BY_FIRST_STREAM.get(key);
        if (capture == null) {
            return;
        }
        long graph = graphOf(stream);
        List<Long> last = lastNodes(info(stream));
        call.onSuccess(() -> {
            end(key, capture, true);
            Sinks.captured(graph, last);
        });
        call.onFailure(() -> {
            if (!Streams.isCapturing(stream)) {
                end(key, capture, false);
            }
        });
    }

    static void destroysStream(Call call, long stream) {
        if (!areNone()) {
            call.onSuccess(ending((key, capture) -> key.stream() == stream));
        }
    }

    /** Gives the action that drops this context's captures, to run once it has ended. */
    static Runnable endingWith(long context) {
        return ending((key, capture) -> capture.context == context);
    }

    static boolean areNone() {
        return BY_FIRST_STREAM.isEmpty();
    }

    /** A node has been added to a graph, which may be that of a capture. */
    static void added(long graph, long node) {
        for (Capture capture : BY_FIRST_STREAM.values()) {
            if (capture.graph == graph) {
                capture.undo.add(Graphs.forgettingWithInner(node));
            }
        }
    }

    /** The call adds a node, on which the stream's next work will depend. A copy of nothing may add none. */
    static void captures(Call call, long stream) {
        List<Long> before = lastNodes(info(stream));
        call.onSuccess(() -> {
            MemorySegment info = info(stream);
            long graph = info.getAtIndex(JAVA_LONG, GRAPH);
            if (info.getAtIndex(JAVA_LONG, STATUS) == Cuda.CU_STREAM_CAPTURE_STATUS_NONE && Kept.anyCanEnd(call.kept)) {
                throw new IllegalStateException("the driver does not say which node it has captured,"
                        + " so nothing can keep what that uses: end the capture and discard it");
            }
            for (long node : lastNodes(info)) {
                if (!before.contains(node)) {
                    Graphs.keep(node, call.kept);
                    added(graph, node);
                }
            }
        });
    }

    /** An action that drops those of the present captures that are chosen. */
    private static Runnable ending(BiPredicate<Streams.Key, Capture> isChosen) {
        Map<Streams.Key, Capture> chosen = new HashMap<>(BY_FIRST_STREAM);
        chosen.entrySet().removeIf(entry -> !isChosen.test(entry.getKey(), entry.getValue()));
        return () -> chosen.forEach((key, capture) -> end(key, capture, false));
    }

    private static void end(Streams.Key key, Capture capture, boolean succeeded) {
        if (BY_FIRST_STREAM.remove(key, capture)) {
            capture.end(succeeded);
        }
    }

    private static List<Long> lastNodes(MemorySegment info) {
        MemorySegment nodes = MemorySegment.ofAddress(info.getAtIndex(JAVA_LONG, LAST_NODES))
                .reinterpret(info.getAtIndex(JAVA_LONG, LAST_NODE_COUNT) * Long.BYTES);
        List<Long> last = new ArrayList<>();
        for (long offset = 0; offset < nodes.byteSize(); offset += Long.BYTES) {
            last.add(nodes.get(JAVA_LONG, offset));
        }
        return last;
    }

    /** Does not ask for the last nodes, which the driver refuses to give if their edges have data. */
    private static long graphOf(long stream) {
        MemorySegment words = Scratch.zeroed();
        INFO.callQuietly(stream, words.address(), 0, words.address() + GRAPH * Long.BYTES, 0, 0);
        return words.getAtIndex(JAVA_LONG, GRAPH);
    }

    /** The outputs of cuStreamGetCaptureInfo, which are all 0 if it fails. */
    private static MemorySegment info(long stream) {
        MemorySegment words = Scratch.zeroed();
        long at = words.address();
        int result = INFO.callQuietly(stream, at, 0, at + GRAPH * Long.BYTES,
                at + LAST_NODES * Long.BYTES, at + LAST_NODE_COUNT * Long.BYTES);
        return result == CUDA_SUCCESS ? words : Scratch.zeroed();
    }
}
