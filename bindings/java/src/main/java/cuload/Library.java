package cuload;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.nio.channels.Channels;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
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

    static final SymbolLookup SYMBOLS = open();

    private Library() {}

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
        String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
        String resource = "cuload/" + platform + "/libcuload.so";
        // Through the class, the JDK's own modules would be searched first.
        try (InputStream library = Library.class.getModule().getResourceAsStream(resource)) {
            if (library == null) {
                throw new UnsatisfiedLinkError("this jar has no libcuload for " + platform
                        + ": name a build of it with -D" + PROPERTY);
            }
            Path file;
            OutputStream copy;
            do {
                file = Path.of(System.getProperty("java.io.tmpdir"), "libcuload-" + System.nanoTime());
            } while ((copy = create(file)) == null);
            try {
                try (OutputStream closed = copy) {
                    library.transferTo(closed);
                }
                return SymbolLookup.libraryLookup(file, Arena.global());
            } finally {
                Files.delete(file);
            }
        }
    }

    /**
     * A new file that only this user can open, or null if the name is taken. The name need not be
     * secret: exclusive creation neither follows a link nor reuses a file.
     */
    private static OutputStream create(Path file) throws IOException {
        try {
            return Channels.newOutputStream(Files.newByteChannel(
                    file,
                    Set.of(StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE),
                    PosixFilePermissions.asFileAttribute(Set.of(PosixFilePermission.OWNER_READ))));
        } catch (FileAlreadyExistsException taken) {
            return null;
        }
    }
}
