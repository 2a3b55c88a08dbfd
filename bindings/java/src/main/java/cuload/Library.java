package cuload;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;

/** Each of NVIDIA's libraries, as its C loader presents it. A loader is opened at its first use. */
enum Library {
    CUDA("cuload", "cuload.library", "CUresult"),
    NVRTC("cuload_nvrtc", "cuload.library.nvrtc", "nvrtcResult"),
    NVJITLINK("cuload_nvjitlink", "cuload.library.nvjitlink", "nvJitLinkResult"),
    NVML("cuload_nvml", "cuload.library.nvml", "nvmlReturn_t");

    /** Every library's code for success. */
    static final int SUCCESS = 0;

    /** Begins the names of the loader's file and of its own functions. */
    final String stem;
    /** Names a build of the loader to use in place of the jar's. */
    final String property;
    final String resultType;
    /** Whether the loader has looked for the library. A thread that misses this only makes a slower call. */
    boolean searched;

    private final Map<String, Entry> own = new ConcurrentHashMap<>();
    private SymbolLookup symbols;

    Library(String stem, String property, String resultType) {
        this.stem = stem;
        this.property = property;
        this.resultType = resultType;
    }

    /** Opens the loader if it is not open yet, however often that has failed. */
    synchronized SymbolLookup symbols() {
        if (symbols == null) {
            symbols = Native.open(this);
            // Looked up later, this could block, and move a virtual thread off the native one that has its reason.
            own("take_error");
        }
        return symbols;
    }

    /** One of the loader's own functions, such as "load". */
    Entry own(String name) {
        Entry entry = own.get(name);
        if (entry == null) {
            entry = new Entry(this, stem + "_" + name);
            own.put(name, entry);
        }
        return entry;
    }

    int load() {
        return own("load").result(own("load").call(0));
    }

    int load(Path file) {
        try (Arena arena = Arena.ofConfined()) {
            return own("load").result(own("load").call(arena.allocateFrom(file.toAbsolutePath().toString()).address()));
        }
    }

    int resolveAll() {
        return (int) own("resolve_all").call(0);
    }

    int version() {
        return (int) own(this == CUDA ? "driver_version" : "version").call(0);
    }

    Optional<Path> path() {
        long text = own(this == CUDA ? "driver_path" : "path").call(0);
        return Optional.ofNullable(Cuload.string(MemorySegment.ofAddress(text))).map(Path::of);
    }

    boolean has(String symbol) {
        try (Arena arena = Arena.ofConfined()) {
            return symbol.indexOf(0) < 0 && (int) own("has").call(arena.allocateFrom(symbol).address()) != 0;
        }
    }

    boolean isFailure(int result) {
        return result != SUCCESS && !(this == CUDA && result == Cuda.CUDA_ERROR_NOT_READY);
    }

    /** What a callback of this library returns, in place of a result, when it has thrown. */
    int failedCallback() {
        return switch (this) {
            case CUDA -> Cuda.CUDA_ERROR_UNKNOWN;
            case NVRTC -> Nvrtc.NVRTC_ERROR_INTERNAL_ERROR;
            case NVJITLINK -> NvJitLink.NVJITLINK_ERROR_INTERNAL;
            case NVML -> Nvml.NVML_ERROR_UNKNOWN;
        };
    }

    /** Null for a code that has none. */
    String nameOf(int result) {
        return switch (this) {
            case CUDA -> Driver.nameOf(result);
            case NVRTC -> Nvrtc.nvrtcGetErrorString(result);
            case NVJITLINK -> NvJitLinkCalls.nameOf(result);
            case NVML -> NvmlCalls.nameOf(result);
        };
    }

    /** Null if the library says no more of a code than its name. */
    String textOf(int result) {
        return switch (this) {
            case CUDA -> Driver.textOf(result);
            case NVRTC, NVJITLINK -> null;
            case NVML -> Nvml.nvmlErrorString(result);
        };
    }
}
