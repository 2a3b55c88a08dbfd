package cuload;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Objects;
import java.util.Set;

/**
 * Opens the C loaders. All of this runs before the first call, so it keeps clear of lambdas and of
 * {@code Files.createTempFile}, whose SecureRandom takes longer to start than the rest together.
 */
@SuppressWarnings("restricted")
final class Native {
    static final boolean IS_WINDOWS = System.getProperty("os.name").startsWith("Windows");

    /** The folder of the jar that has this platform's loaders. Windows puts its version into os.name. */
    private static final String PLATFORM =
            (IS_WINDOWS ? "Windows" : System.getProperty("os.name")) + "-" + System.getProperty("os.arch");
    /** Begins the name of a temporary file. */
    private static final String PREFIX = "libcuload-";
    /** Ends the name of a temporary DLL that has been loaded. */
    private static final String LOADED = ".loaded";
    private static final long MFD_CLOEXEC = 1;

    private Native() {}

    static SymbolLookup open(Library library) {
        String own = System.getProperty(library.property);
        SymbolLookup opened;
        try {
            opened = own == null ? fromJar(library) : SymbolLookup.libraryLookup(Path.of(own), Arena.global());
        } catch (IOException | IllegalArgumentException cause) {
            String remedy = own != null
                    ? "-D" + library.property + " must name a build of lib" + library.stem + " for this platform"
                    : "let java.io.tmpdir be a folder that can be written and is not mounted noexec."
                            + " Failing that, or on a Linux without glibc, name a build of lib" + library.stem
                            + " with -D" + library.property;
            throw linkError(cause, remedy);
        }
        if (opened == null) {
            throw new UnsatisfiedLinkError("this jar has no lib" + library.stem + " for " + PLATFORM
                    + ": name a build of it with -D" + library.property);
        }
        return opened;
    }

    static Error linkError(Exception cause, String remedy) {
        return (Error) new UnsatisfiedLinkError(cause + ": " + remedy).initCause(cause);
    }

    /** The jar's build for this platform, or null if it has none. */
    static SymbolLookup fromJar(Library library) throws IOException {
        String name = "cuload/" + PLATFORM + "/" + System.mapLibraryName(library.stem);
        byte[] loader;
        // Through the class, the JDK's own modules would be searched first.
        try (InputStream resource = Native.class.getModule().getResourceAsStream(name)) {
            if (resource == null) {
                return null;
            }
            loader = resource.readAllBytes();
        }
        try {
            return throughTemporaryFile(loader);
        } catch (IOException | IllegalArgumentException folderIsUnfit) {
            if (!PLATFORM.startsWith("Linux")) {
                throw folderIsUnfit;
            }
            return throughFileInMemory(loader);
        }
    }

    /** Writes through no channel, which would fail on an interrupted thread. */
    private static SymbolLookup writeAndOpen(byte[] loader, File file) throws IOException {
        try (OutputStream copy = new FileOutputStream(file)) {
            copy.write(loader);
        }
        return SymbolLookup.libraryLookup(file.getAbsolutePath(), Arena.global());
    }

    /**
     * For a folder that is read-only or noexec. The file stays open, or the next library to be
     * loaded by the same name would be taken for this one.
     */
    private static SymbolLookup throughFileInMemory(byte[] loader) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment function = Linker.nativeLinker().defaultLookup().find("memfd_create").orElseThrow();
            long name = arena.allocateFrom("cuload").address();
            int descriptor = (int) new Entry("memfd_create", function).call(name, MFD_CLOEXEC, 0, 0);
            return writeAndOpen(loader, new File("/proc/self/fd/" + descriptor));
        }
    }

    private static SymbolLookup throughTemporaryFile(byte[] loader) throws IOException {
        File file = createPrivateFile().toFile();
        try {
            return writeAndOpen(loader, file);
        } finally {
            if (!file.delete()) {
                leaveToALaterProcess(file);
            }
        }
    }

    /**
     * Windows cannot delete a DLL that is loaded, but can rename it. So each process marks its own
     * files, and deletes those marked ones whose process has ended.
     */
    private static void leaveToALaterProcess(File file) {
        File folder = file.getAbsoluteFile().getParentFile();
        for (String name : Objects.requireNonNullElse(folder.list(), new String[0])) {
            if (name.startsWith(PREFIX) && name.endsWith(LOADED)) {
                new File(folder, name).delete();
            }
        }
        file.renameTo(new File(file + LOADED));
    }

    /** The name need not be secret: exclusive creation neither follows a link nor reuses a file. */
    private static Path createPrivateFile() throws IOException {
        while (true) {
            Path file = Path.of(System.getProperty("java.io.tmpdir"), PREFIX + System.nanoTime());
            try {
                if (IS_WINDOWS) {
                    // Each user has a temporary folder. LoadLibrary would add the suffix to a name without one.
                    return Files.createFile(Path.of(file + ".dll"));
                }
                return Files.createFile(file, PosixFilePermissions.asFileAttribute(
                        Set.of(PosixFilePermission.OWNER_READ, PosixFilePermission.OWNER_WRITE)));
            } catch (FileAlreadyExistsException taken) {
                // The next name differs.
            }
        }
    }
}
