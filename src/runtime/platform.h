/* What the runtime asks of an operating system. Text is UTF-8 on Windows, and bytes elsewhere. */

/* A message has room for two paths or one and a reason, each cut to its last CUL_SHOWN bytes. */
enum { CUL_PATH_SIZE = 4096, CUL_MESSAGE_SIZE = 384, CUL_SHOWN = 166 };

/* Each platform also defines CUL_TEXT_SIZE, the room that it needs to convert a path. */

/* Goes through a list of names, each ended by a NUL, and the last by two. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses,clang-analyzer-security.ArrayBound) */
#define CUL_EACH(name, list) for (const char *name = (list); *name; name += strlen(name) + 1)

typedef enum {
    CUL_MAPPED,    /* a library that the process has already: never load it anew */
    CUL_NAME_ONLY, /* a bare name, for the system to resolve */
    CUL_FILE       /* a path */
} cul_kind;

/* Returns nonzero to end the walk. */
typedef int cul_visitor(const char *place, cul_kind kind, void *context);

/* These visit the places where one of a list of `files` may be, best first, and return whether the
 * visitor ended the walk. `folders` is written as PATH is. A name that does not fit is left out.
 * With NULL for `folders` they are only the places that this program was given, as by a run path.
 */
static int cul_each_mapped(const char *files, cul_visitor *visit, void *context);
static int cul_each_installed(const char *files, const char *folders, cul_visitor *visit,
                              void *context);

/* The same for the files that match: `length` bytes of plain `text`, then `pattern`, in which a *
 * stands for any text. On Windows only the pattern's last part may have one. */
static int cul_each_match(const char *text, size_t length, const char *pattern, cul_visitor *visit,
                          void *context);

/* A handle, or NULL with the system's reason in `reason`, of CUL_MESSAGE_SIZE bytes. It has been
 * through cul_tail, so that no message cuts it in the middle of a character. */
static void *cul_open(const char *place, cul_kind kind, char *reason);

/* Whether `place` names no folder, and so is left to the system's search. */
static int cul_is_bare(const char *place);

/* The full path of a file, links followed, or NULL if there is none. The caller frees it. */
static char *cul_resolve(const char *path);

static void cul_close(void *library);
static void *cul_symbol(void *library, const char *symbol);

/* Whether the file is small and has CUL_STUB_TEXT in it. */
static int cul_is_stub(const char *path);

/* False if an open library is plainly too large for a stub, which spares opening its file. */
static int cul_may_be_stub(void *library);

/* Whether `name` is the soname of `library`, or where there are no sonames its file's name. */
static int cul_goes_by(void *library, const char *name);

/* Whether an address that cul_symbol gave is in `library` itself, and not in one that it needs. */
static int cul_owns(void *library, void *address);

/* The file of `library`. `buffer`, of CUL_TEXT_SIZE bytes, may be used to hold it. With NULL, which
 * is for the accepted library only, the text lasts as long as the library. */
static const char *cul_path(void *library, char *buffer);

/* Sees to it that `library`, which was opened as `place`, gets its companions from its own folder.
 */
static void cul_open_companions(void *library, const char *place);

/* An environment variable, or NULL if it is unset or the program runs with borrowed privileges.
 * `buffer`, of CUL_TEXT_SIZE bytes, may be used to hold it. */
static const char *cul_setting(const char *name, char *buffer);

/* What a platform may use in return: a line for CULOAD_DEBUG. */
static void cul_debug(const char *text, const char *detail);

/* The end of a text too long for a message: the telling part of a path or of a system's reason. */
static CUL_COLD const char *cul_tail(const char *text) {
    size_t length = strlen(text);
    if (length <= CUL_SHOWN) return text;
    text += length - CUL_SHOWN;
    while ((*text & 0xC0) == 0x80)
        text++;
    return text;
}

static int cul_exists(const char *path) {
    char *file = cul_resolve(path);
    int exists = file != NULL;
    free(file);
    return exists;
}
