package cuload;

import static java.lang.foreign.ValueLayout.ADDRESS;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.Optional;

/** Exceptions and text for every library, and probing for a driver. Nothing here calls {@code cuInit}. */
public final class Cuload {
    private Cuload() {}

    /**
     * Throws unless a call of any of the libraries succeeded. Write {@code check(cuInit(0))}, and
     * read outputs after it.
     *
     * @throws CudaException naming the function, the code and the reason, with a compiler's log
     */
    public static void check(int result) {
        if (result != Library.SUCCESS) {
            throw Failure.of(result, Library.CUDA).exception();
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
        return Library.CUDA.load();
    }

    /** Loads this driver and no other, and returns a {@code CUresult}. */
    public static int load(Path driver) {
        return Library.CUDA.load(driver);
    }

    /** Looks up every entry point now, and returns how many the driver has. */
    public static int resolveAll() {
        return Library.CUDA.resolveAll();
    }

    /** The driver's CUDA version, such as 12040 for 12.4, or 0 without a driver. */
    public static int driverVersion() {
        return Library.CUDA.version();
    }

    /** The driver's file, if there is a driver. */
    public static Optional<Path> driverPath() {
        return Library.CUDA.path();
    }

    /** Whether the driver exports exactly this symbol. {@link Cuda#has} takes plain names. */
    public static boolean hasSymbol(String symbol) {
        return Library.CUDA.has(symbol);
    }

    /**
     * Why a loader failed the last call that failed on this Java thread, virtual or not. Empty
     * if none has failed, or if it was the library that failed it.
     */
    public static Optional<String> lastError() {
        return Optional.ofNullable(Failure.last()).map(Failure::reason);
    }

    /** The text at an address that a library gave, such as a function's name; null for NULL. */
    @SuppressWarnings("restricted")
    public static String string(MemorySegment address) {
        if (address.byteSize() > 0) {
            return address.getString(0);
        }
        return address.address() == 0 ? null : address.reinterpret(Long.MAX_VALUE).getString(0);
    }

    /** An array of C strings, such as a compiler's options, which all last as long as the array. */
    public static MemorySegment strings(Arena arena, String... texts) {
        MemorySegment array = arena.allocate(ADDRESS, texts.length);
        for (int i = 0; i < texts.length; i++) {
            if (texts[i].indexOf(0) >= 0) {
                throw new IllegalArgumentException("string " + i + " has a NUL in it, where C would end it");
            }
            array.setAtIndex(ADDRESS, i, arena.allocateFrom(texts[i]));
        }
        return array;
    }

    /**
     * Points one of the compiler's option values at a buffer, such as a log. Unlike an address that
     * is written there, the buffer is then checked and kept.
     */
    public static void setOptionValue(MemorySegment optionValues, long index, MemorySegment buffer) {
        Pointers.set(optionValues, Math.multiplyExact(index, ADDRESS.byteSize()), buffer);
    }
}
