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
 * Opens the C loaders. All of this runs before the first call, so it keeps clear of lambdas and of
 * {@code Files.createTempFile}, whose SecureRandom takes longer to start than the rest together.
 */
@SuppressWarnings("restricted")
final class Native {
    private Native() {}

    /** The jar's build for this platform, or null if it has none. */
    static InputStream bundled(Library library) throws IOException {
        // Through the class, the JDK's own modules would be searched first.
        return Native.class.getModule().getResourceAsStream("cuload/" + platform() + "/lib" + library.stem + ".so");
    }

    /** Not through a channel, which fails on an interrupted thread. */
    static void write(InputStream loader, File file) throws IOException {
        try (OutputStream copy = new FileOutputStream(file)) {
            loader.transferTo(copy);
        }
    }

    private static String platform() {
        return System.getProperty("os.name") + "-" + System.getProperty("os.arch");
    }

    static SymbolLookup open(Library library) {
        String own = System.getProperty(library.property);
        try {
            return own == null ? unpack(library) : SymbolLookup.libraryLookup(Path.of(own), Arena.global());
        } catch (IOException | IllegalArgumentException cause) {
            String remedy = own != null
                    ? "-D" + library.property + " must name a build of lib" + library.stem + " for this platform"
                    : "let java.io.tmpdir be a folder that can be written and is not mounted noexec,"
                            + " or name a build of lib" + library.stem + " with -D" + library.property;
            throw (Error) new UnsatisfiedLinkError(cause + ": " + remedy).initCause(cause);
        }
    }

    /** The file exists only from just before it is written until it is mapped. */
    private static SymbolLookup unpack(Library library) throws IOException {
        try (InputStream loader = bundled(library)) {
            if (loader == null) {
                throw new UnsatisfiedLinkError("this jar has no lib" + library.stem + " for " + platform()
                        + ": name a build of it with -D" + library.property);
            }
            Path file = createPrivateFile();
            try {
                write(loader, file.toFile());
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
