package cuload;

import java.lang.foreign.MemorySegment.Scope;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;

/** Which automatic arenas keep which through the table of {@link Pointers}. A cycle would never end. */
final class Ties {
    /** For each arena, the arenas that it keeps, and by how many pointers. */
    private static final Map<Scope, Map<Scope, Integer>> KEPT_BY = new WeakHashMap<>();

    private Ties() {}

    /** Does nothing and gives false if {@code to} already keeps {@code from}, however indirectly. */
    static synchronized boolean tie(Scope from, Scope to) {
        Set<Scope> seen = new HashSet<>();
        for (Deque<Scope> next = new ArrayDeque<>(List.of(to)); !next.isEmpty(); ) {
            Scope scope = next.pop();
            if (scope == from) {
                return false;
            }
            if (seen.add(scope)) {
                next.addAll(KEPT_BY.getOrDefault(scope, Map.of()).keySet());
            }
        }
        KEPT_BY.computeIfAbsent(from, first -> new WeakHashMap<>()).merge(to, 1, Integer::sum);
        return true;
    }

    static synchronized void untie(Scope from, Scope to) {
        KEPT_BY.get(from).computeIfPresent(to, (same, count) -> count == 1 ? null : count - 1);
    }
}
