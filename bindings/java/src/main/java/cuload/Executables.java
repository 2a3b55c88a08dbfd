package cuload;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** What executable graphs use: each has its own copy of what its graph's nodes did. */
final class Executables {
    private static final Map<Long, Executable> BY_HANDLE = new ConcurrentHashMap<>();

    private static final class Executable {
        private final Map<Long, List<Kept>> byNode = new HashMap<>();
        /** Null until a launch needs it again. */
        private List<Kept> all;

        synchronized List<Kept> get(long node) {
            return byNode.getOrDefault(node, List.of());
        }

        synchronized void set(long node, List<Kept> kept) {
            Kept.releaseAll(byNode.put(node, Kept.retainAll(kept)));
            all = null;
        }

        synchronized List<Kept> all() {
            if (all == null) {
                all = byNode.values().stream().flatMap(List::stream).toList();
            }
            return all;
        }
    }

    private Executables() {}

    static void instantiates(Call call, MemorySegment handleOut, long graph) {
        Map<Long, List<Kept>> kept = Graphs.keptBy(graph);
        if (!kept.isEmpty() || !BY_HANDLE.isEmpty()) {
            call.onSuccess(() -> replace(handleOut.get(JAVA_LONG_UNALIGNED, 0), kept));
        }
    }

    static void updates(Call call, long handle, long graph) {
        Map<Long, List<Kept>> kept = Graphs.keptBy(graph);
        if (!kept.isEmpty() || BY_HANDLE.containsKey(handle)) {
            call.onSuccess(() -> replace(handle, kept));
        }
    }

    static void setsNode(Call call, long handle, long node, MemorySegment params, long size) {
        Executable executable = BY_HANDLE.get(handle);
        List<Kept> before = executable == null ? List.of() : executable.get(node);
        List<Kept> inGraph = Graphs.keptByNode(node);
        if (!before.isEmpty() || !inGraph.isEmpty() || !call.kept.isEmpty()) {
            Graphs.carryOver(call, inGraph, params, size);
            Graphs.carryOver(call, before, params, size);
            call.onSuccess(() -> BY_HANDLE.computeIfAbsent(handle, first -> new Executable()).set(node, call.kept));
        }
    }

    static void launches(Call call, long handle, long stream) {
        Executable executable = BY_HANDLE.get(handle);
        if (executable == null) {
            return;
        }
        if (Streams.isCapturing(stream)) {
            call.kept.addAll(executable.all());
            Captures.captures(call, stream);
        } else {
            Streams.runs(call, stream, executable.all());
        }
    }

    static void destroys(Call call, long handle) {
        Executable executable = BY_HANDLE.get(handle);
        if (executable != null) {
            call.onSuccess(() -> {
                if (BY_HANDLE.remove(handle, executable)) {
                    Kept.releaseAll(executable.all());
                }
            });
        }
    }

    private static void replace(long handle, Map<Long, List<Kept>> kept) {
        Executable executable = new Executable();
        kept.forEach(executable::set);
        Executable before = kept.isEmpty() ? BY_HANDLE.remove(handle) : BY_HANDLE.put(handle, executable);
        if (before != null) {
            Kept.releaseAll(before.all());
        }
    }
}
