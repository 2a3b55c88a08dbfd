package cuload;

import java.util.LinkedHashMap;
import java.util.Objects;
import java.util.SequencedMap;

/**
 * A failed call, with the loader's reason or null if the library failed it. The loader keeps
 * reasons by native thread, which a virtual thread leaves whenever it blocks, so the reason is
 * fetched before the call returns. {@code log} is what a compiler or linker said, or empty.
 */
record Failure(Library library, String symbol, int result, String reason, String log) {
    /** A Java thread's latest failure with each code, in order. A code alone does not tell its library. */
    private static final ThreadLocal<SequencedMap<Integer, Failure>> LATEST = new ThreadLocal<>();

    static void record(Entry entry, int result) {
        latest().putLast(result, new Failure(entry.library(), entry.symbol(), result, entry.takeReason(result), ""));
    }

    /** Null if no call has failed on this thread. */
    static Failure last() {
        return latest().isEmpty() ? null : latest().lastEntry().getValue();
    }

    /** A code that no call on this thread has returned is taken for one of {@code otherwise}. */
    static Failure of(int result, Library otherwise) {
        Failure known = latest().get(result);
        return known != null ? known : new Failure(otherwise, null, result, null, "");
    }

    void recordLog(String text) {
        latest().put(result, new Failure(library, symbol, result, reason, text.strip()));
    }

    CudaException exception() {
        String prefix = symbol == null ? "" : symbol + ": ";
        String message = prefix + Objects.requireNonNullElse(library.nameOf(result), library.resultType)
                + " (" + result + ")";
        String cause = reason == null ? library.textOf(result) : reason;
        if (cause != null) {
            message += ": " + (cause.startsWith(prefix) ? cause.substring(prefix.length()) : cause);
        }
        return new CudaException(library.resultType, result, log.isEmpty() ? message : message + "\n" + log);
    }

    private static SequencedMap<Integer, Failure> latest() {
        if (LATEST.get() == null) {
            LATEST.set(new LinkedHashMap<>());
        }
        return LATEST.get();
    }
}
