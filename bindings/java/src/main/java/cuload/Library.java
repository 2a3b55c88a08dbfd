package cuload;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Set;

/**
 * Opens libcuload. All of this runs before the first call, so it keeps clear of lambdas and of
 * {@code Files.createTempFile}, whose SecureRandom takes longer to start than the rest together.
 */
@SuppressWarnings("restricted")
final class Library {
    private static final String PROPERTY = "cuload.library";

    private static SymbolLookup symbols;

    private Library() {}

    /** Opens the library if it is not open yet, however often that has failed. */
    static synchronized SymbolLookup symbols() {
        if (symbols == null) {
            symbols = open();
        }
        return symbols;
    }

    /** The jar's library for this platform, or null if it has none. */
    static InputStream bundled() throws IOException {
        // Through the class, the JDK's own modules would be searched first.
        return Library.class.getModule().getResourceAsStream("cuload/" + platform() + "/libcuload.so");
    }

    /** Not through a channel, which fails on an interrupted thread. */
    static void write(InputStream library, File file) throws IOException {
        try (OutputStream copy = new FileOutputStream(file)) {
            library.transferTo(copy);
        }
    }

    private static String platform() {
        return System.getProperty("os.name") + "-" + System.getProperty("os.arch");
    }

    private static SymbolLookup open() {
        String own = System.getProperty(PROPERTY);
        try {
            return own == null ? unpack() : SymbolLookup.libraryLookup(Path.of(own), Arena.global());
        } catch (IOException | IllegalArgumentException cause) {
            String remedy = own != null
                    ? "-D" + PROPERTY + " must name a build of libcuload for this platform"
                    : "let java.io.tmpdir be a folder that can be written and is not mounted noexec,"
                            + " or name a build of libcuload with -D" + PROPERTY;
            throw (Error) new UnsatisfiedLinkError(cause + ": " + remedy).initCause(cause);
        }
    }

    /** The file exists only from just before it is written until it is mapped. */
    private static SymbolLookup unpack() throws IOException {
        try (InputStream library = bundled()) {
            if (library == null) {
                throw new UnsatisfiedLinkError("this jar has no libcuload for " + platform()
                        + ": name a build of it with -D" + PROPERTY);
            }
            Path file = createPrivateFile();
            try {
                write(library, file.toFile());
                return SymbolLookup.libraryLookup(file, Arena.global());
            } finally {
                Files.delete(file);
            }
        }
    }

    /** The name need not be secret: exclusive creation neither follows a link nor reuses a file. */
    private static Path createPrivateFile() throws IOException {
        var ownerOnly = PosixFilePermissions.asFileAttribute(
                Set.of(PosixFilePermission.OWNER_READ, PosixFilePermission.OWNER_WRITE));
        while (true) {
            try {
                return Files.createFile(
                        Path.of(System.getProperty("java.io.tmpdir"), "libcuload-" + System.nanoTime()), ownerOnly);
            } catch (FileAlreadyExistsException taken) {
                // The next name differs.
            }
        }
    }
}
