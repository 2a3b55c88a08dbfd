package cuload;

import static java.lang.foreign.ValueLayout.ADDRESS;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.Optional;
import java.util.function.ToIntFunction;

/** Probing for a driver, and results as exceptions. Nothing here calls {@code cuInit}. */
public final class Cuload {
    private static final Entry LOAD = new Entry("cuload_load");
    private static final Entry RESOLVE_ALL = new Entry("cuload_resolve_all");
    private static final Entry DRIVER_VERSION = new Entry("cuload_driver_version");
    private static final Entry DRIVER_PATH = new Entry("cuload_driver_path");
    private static final Entry HAS = new Entry("cuload_has");

    private Cuload() {}

    /**
     * Throws unless a call succeeded. Write {@code check(cuInit(0))}, and read outputs after it.
     *
     * @throws CudaException naming the function, the code and the reason
     */
    public static void check(int result) {
        if (result != Cuda.CUDA_SUCCESS) {
            throw exception(result);
        }
    }

    /**
     * Whether the work that {@code cuStreamQuery} or {@code cuEventQuery} asked about is done.
     *
     * @throws CudaException if the result is a failure and not an answer
     */
    public static boolean ready(int result) {
        if (result == Cuda.CUDA_ERROR_NOT_READY) {
            return false;
        }
        check(result);
        return true;
    }

    /** Searches for the driver, as the first call does. It may be tried again after a failure. */
    public static int load() {
        return LOAD.result(LOAD.call(0));
    }

    /** Loads this driver and no other, and returns a {@code CUresult}. */
    public static int load(Path driver) {
        try (Arena arena = Arena.ofConfined()) {
            return LOAD.result(LOAD.call(arena.allocateFrom(driver.toAbsolutePath().toString()).address()));
        }
    }

    /** Looks up every entry point now, and returns how many the driver has. */
    public static int resolveAll() {
        return (int) RESOLVE_ALL.call(0);
    }

    /** The driver's CUDA version, such as 12040 for 12.4, or 0 without a driver. */
    public static int driverVersion() {
        return (int) DRIVER_VERSION.call(0);
    }

    /** The driver's file, if there is a driver. */
    public static Optional<Path> driverPath() {
        return Optional.ofNullable(string(MemorySegment.ofAddress(DRIVER_PATH.call(0)))).map(Path::of);
    }

    /** Whether the driver exports exactly this symbol. {@link Cuda#has} takes plain names. */
    public static boolean hasSymbol(String symbol) {
        try (Arena arena = Arena.ofConfined()) {
            return symbol.indexOf(0) < 0 && (int) HAS.call(arena.allocateFrom(symbol).address()) != 0;
        }
    }

    /**
     * Why the loader failed the last call that failed on this Java thread, virtual or not. Empty
     * if none has failed, or if it was the driver that failed it.
     */
    public static Optional<String> lastError() {
        return Optional.ofNullable(Failure.LAST.get()).map(Failure::reason);
    }

    /** The text at an address that the driver gave, such as a function's name; null for NULL. */
    @SuppressWarnings("restricted")
    public static String string(MemorySegment address) {
        if (address.byteSize() > 0) {
            return address.getString(0);
        }
        return address.address() == 0 ? null : address.reinterpret(Long.MAX_VALUE).getString(0);
    }

    /**
     * Points one of the compiler's option values at a buffer, such as a log. Unlike an address that
     * is written there, the buffer is then checked and kept.
     */
    public static void setOptionValue(MemorySegment optionValues, long index, MemorySegment buffer) {
        Pointers.set(optionValues, Math.multiplyExact(index, ADDRESS.byteSize()), buffer);
    }

    /** The flags of {@code cuGetProcAddress} in per-thread mode. */
    static long perThreadByDefault(long flags) {
        return (flags & Cuda.CU_GET_PROC_ADDRESS_LEGACY_STREAM) != 0
                ? flags
                : flags | Cuda.CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    }

    private static CudaException exception(int result) {
        Failure last = Failure.LAST.get();
        String name = describe(out -> Cuda.cuGetErrorName(result, out), "CUresult");
        String text = describe(out -> Cuda.cuGetErrorString(result, out), "unknown to this driver");
        Failure.LAST.set(last); // Describing an unknown code is itself a failure.

        boolean known = last != null && last.result() == result;
        String reason = known && last.reason() != null ? last.reason() : text;
        String prefix = known ? last.symbol() + ": " : "";
        reason = reason.startsWith(prefix) ? reason.substring(prefix.length()) : reason;
        return new CudaException(result, prefix + name + " (" + result + "): " + reason);
    }

    private static String describe(ToIntFunction<MemorySegment> getter, String otherwise) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(ADDRESS);
            String text = getter.applyAsInt(out) == 0 ? string(out.get(ADDRESS, 0)) : null;
            return text == null ? otherwise : text;
        }
    }
}
