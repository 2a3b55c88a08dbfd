package cuload;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;

/** The compiler's options and their values, in two arrays that have been checked for {@code count}. */
record Options(String what, MemorySegment options, MemorySegment values, long count) {
    /** For a call that has done with them when it returns. */
    void giveFor(Call call) {
        for (long i = 0; isPresent() && i < count; i++) {
            MemorySegment buffer = Pointers.get(values, i * Long.BYTES);
            switch (option(i)) {
                case Cuda.CU_JIT_INFO_LOG_BUFFER ->
                    call.writes(what, buffer, valueOf(Cuda.CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES), 1);
                case Cuda.CU_JIT_ERROR_LOG_BUFFER ->
                    call.writes(what, buffer, valueOf(Cuda.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES), 1);
                default -> call.reads(what, buffer, 0, 1);
            }
        }
    }

    /** For an object that goes on writing the options whose bits are set in {@code outputs}. */
    void keepFor(Call call, long outputs) {
        giveFor(call);
        boolean written = false;
        for (long i = 0; isPresent() && i < count; i++) {
            if (option(i) >= 0 && option(i) < Long.SIZE && (outputs >>> option(i) & 1) != 0) {
                call.keeps(what, Pointers.get(values, i * Long.BYTES));
                written = true;
            }
        }
        if (written) {
            call.keeps(what, values);
        }
    }

    private boolean isPresent() {
        return options.address() != 0 && values.address() != 0;
    }

    private int option(long index) {
        return options.getAtIndex(JAVA_INT_UNALIGNED, index);
    }

    /** The largest, if an option is given twice. */
    private long valueOf(int option) {
        long largest = 0;
        for (long i = 0; i < count; i++) {
            if (option(i) == option) {
                largest = Math.max(largest, Integer.toUnsignedLong((int) values.getAtIndex(JAVA_LONG_UNALIGNED, i)));
            }
        }
        return largest;
    }
}
