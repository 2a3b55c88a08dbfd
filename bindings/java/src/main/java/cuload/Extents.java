package cuload;

import static java.lang.foreign.MemorySegment.NULL;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;

/**
 * The functions of bindings/common/extent.h, which the jar's libcuload has and a plain build of
 * cuload lacks. If the program names such a build, they are still taken from the jar. Where the jar
 * has no build for the platform, every extent is 0.
 */
final class Extents {
    /** CUB_IMAGE_WRAPPER: the image is nvcc's struct that points at a fat binary. */
    static final long WRAPPER = 1;

    private static final String IMAGE_SIZE = "cub_image_size";
    private static final String COPY_EXTENT = "cub_copy_extent";

    private static volatile Functions found;

    /** Both are null if the jar has no build for this platform. */
    private record Functions(Entry imageSize, Entry copyExtent) {}

    private Extents() {}

    static long ofImage(MemorySegment image) {
        Entry size = functions().imageSize;
        if (size == null) {
            return 0;
        }
        return saturated(Arenas.isStable(image)
                ? size.call(image.address(), image.byteSize(), 0, 0)
                : size.callHolding(image.address(), image.byteSize(), 0, 0, 0, 0, image, NULL, NULL));
    }

    static long ofCopy(long x, long y, long z, long pitch, long rows, long width, long height, long depth) {
        Entry extent = functions().copyExtent;
        if (extent == null) {
            return 0;
        }
        try {
            return saturated((long) Wide.SIGNATURE.handle()
                    .invokeExact(extent.address(), x, y, z, pitch, rows, width, height, depth));
        } catch (Throwable thrown) {
            throw Entry.unchecked(thrown);
        }
    }

    private static long saturated(long unsigned) {
        return unsigned < 0 ? Long.MAX_VALUE : unsigned;
    }

    private static Functions functions() {
        return found != null ? found : find();
    }

    private static synchronized Functions find() {
        if (found == null) {
            SymbolLookup loader = Library.CUDA.symbols();
            SymbolLookup library = loader.find(IMAGE_SIZE).isPresent() ? loader : fromJar();
            found = library == null
                    ? new Functions(null, null)
                    : new Functions(entry(library, IMAGE_SIZE), entry(library, COPY_EXTENT));
        }
        return found;
    }

    private static Entry entry(SymbolLookup library, String symbol) {
        return new Entry(symbol, library.find(symbol).orElseThrow());
    }

    private static SymbolLookup fromJar() {
        try {
            return Native.fromJar(Library.CUDA);
        } catch (IOException | IllegalArgumentException cause) {
            throw Native.linkError(cause, "let -Dcuload.library name a copy of the "
                    + System.mapLibraryName(Library.CUDA.stem) + " that is in the jar");
        }
    }

    private static final class Wide {
        static final Signature SIGNATURE = Signature.of(
                JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);
    }
}
