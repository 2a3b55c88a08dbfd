/* What a library's own C may use of the runtime, which mostly follows it, and what it may replace.
 *
 * It replaces a part by defining one of these macros. Each has its default where it is used:
 *
 *   CUL_BEFORE_LOADING()                 search.c   prepares to open a file that is not yet loaded
 *   CUL_VISIT_FIRST(visit, context)      search.c   visits what comes before the installed files
 *   CUL_PRIVATE_EXPORT                   search.c   names an export that no header declares
 *   CUL_JUDGE(library)                   search.c   says whether an open file is the library
 *   CUL_RESEMBLES(library)               search.c   or whether it may be, if no symbol is given
 *   CUL_LEADS_BACK(lookup, user)         library.c  says whether a mock is this loader itself
 *   CUL_FIND(library, symbol)            search.c   gives a symbol's address in an open file
 *   CUL_PEEK_SLOT(slot)                  entry.c    gives the address for an entry point, or NULL
 *   CUL_PEEK_NAME(symbol)                table.c    and that for a question by name
 *   CUL_LACK(slot)                       entry.c    fails a call whose symbol is missing
 *   CUL_PASSES_ON(check)                 checks.c   says whether a failed check's call goes ahead
 *   CUL_CONCLUDE(mistake, answer)        checks.c   gives the result of such a call
 *   CUL_MAY_HAVE(symbol)                 table.c    says whether a name can be the library's
 *   CUL_IS_DECLARED(symbol)              table.c    or else whether it is, in whichever file */

/* NULL, then for ever a library's handle or &cul_custom. */
static void *cul_library;

/* In order of weight: a failed search reports the first of its heaviest outcomes. */
typedef enum {
    CUL_ABSENT,
    CUL_ITSELF,
    CUL_STUB,
    CUL_UNUSABLE,
    CUL_OTHER_ABI,
    CUL_ACCEPTED
} cul_outcome;

/* Set once any thread has tried a file by its path. Until then the library can only be one that the
 * system found, and the system will find its companions too. It is shared because one thread may
 * meet, as already loaded, the library that another has only just opened. */
static void *cul_tried_a_path;

/* Where an entry point keeps the library's function. A wrapped library has no releases, and there
 * symbol_versions.c has the use of `assured`. */
typedef struct {
    void *address; /* NULL until found */
    int assured;   /* the release from which every library has the symbol, or 0 */
} cul_slot;

/* What a check says when it fails. Its words lie right behind it, as a slot's name does. */
typedef struct {
    unsigned short code;
    unsigned short fatal; /* some release crashes on this NULL */
} cul_check;

/* A call that has failed a check. `element` is the index of the NULL, if that is in an array. */
typedef struct {
    cul_slot *slot;
    const cul_check *check;
    size_t element;
} cul_mistake;

/* A function of the library that returns its status, given the types of its parameters. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `types` is in parentheses already. */
#define CUL_FUNCTION(address, types) ((cul_status(*) types)(uintptr_t)(address))

static int cul_has_private_export(void *library);
static const char *cul_file(void);
static const char *cul_origin(void);
static void *cul_address(const char *symbol);
static void *cul_peek(const char *symbol);
static void *cul_try_fill(cul_slot *slot);

/* A slot's name lies right behind it. */
static const char *cul_name(const cul_slot *slot) {
    return (const char *)slot + sizeof *slot;
}
