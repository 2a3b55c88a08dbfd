/* Where Linux keeps libraries. */

#include <glob.h>
#include <link.h>

#if defined(__aarch64__)
#  define CUL_MULTIARCH "/lib/aarch64-linux-gnu"
#else
#  define CUL_MULTIARCH "/lib/x86_64-linux-gnu"
#endif

/* These begin every list of folders: a stub or a broken file ends the system's own search early. */
#define CUL_USUAL_FOLDERS "/usr" CUL_MULTIARCH ":/usr/lib64:/usr/lib"

#include "link_map.c"

static CUL_COLD const char *cul_path(void *library, char *buffer) {
    struct link_map *map;
    (void)buffer;
    return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? cul_name_in(map) : "";
}

/* A library's code lies between its _init and its _fini. */
static CUL_UNUSED int cul_may_be_stub(void *library) {
    struct link_map *map;
    if (!*CUL_STUB_TEXT || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) return 0;
    uintptr_t start = cul_dynamic(map, DT_INIT), end = cul_dynamic(map, DT_FINI);
    return !start || end < start + CUL_STUB_LIMIT;
}

static CUL_COLD CUL_UNWATCHED int cul_goes_by(void *library, const char *name) {
    struct link_map *map;
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) return 0;
    uintptr_t strings = cul_dynamic(map, DT_STRTAB);
    if (!strings) return 0;
    if (strings < map->l_addr) strings += map->l_addr; /* Only some systems have relocated it. */
    return strcmp((const char *)(strings + cul_dynamic(map, DT_SONAME)), name) == 0;
}

static CUL_COLD int cul_each_match(const char *text, size_t length, const char *pattern,
                                   cul_visitor *visit, void *context) {
    char whole[CUL_PATH_SIZE];
    size_t end = 0;
    glob_t found;
    for (size_t i = 0; i < length; i++) {
        int is_special = text[i] == '*' || text[i] == '?' || text[i] == '[' || text[i] == '\\';
        if (end + 2 >= sizeof whole) return 0;
        if (is_special) whole[end++] = '\\';
        whole[end++] = text[i];
    }
    size_t room = sizeof whole - end;
    if ((size_t)snprintf(whole + end, room, "%s", pattern) >= room) return 0;
    if (glob(whole, 0, NULL, &found) != 0) return 0;
    int done = 0;
    for (size_t i = 0; i < found.gl_pathc && !done; i++)
        done = visit(found.gl_pathv[i], CUL_FILE, context);
    globfree(&found);
    return done;
}

/* Writes the first `length` bytes of `folder`, a slash and `name`. Returns whether they fit. */
static int cul_join(char path[CUL_PATH_SIZE], const char *folder, size_t length, const char *name) {
    return snprintf(path, CUL_PATH_SIZE, "%.*s/%s", (int)length, folder, name) < CUL_PATH_SIZE;
}

/* A walk for one file name. The functions that take it return nonzero once the visitor has. */
typedef struct {
    const char *name;
    cul_visitor *visit;
    void *context;
} cul_walk;

static CUL_NOT_INLINED int cul_visit_folder(const cul_walk *walk, const char *folder,
                                            size_t length) {
    char path[CUL_PATH_SIZE];
    return cul_join(path, folder, length, walk->name) && walk->visit(path, CUL_FILE, walk->context);
}

/* A folder that may begin with a $VARIABLE, and have a * for any text. */
static CUL_NOT_INLINED int cul_visit_pattern(const cul_walk *walk, const char *folder,
                                             size_t length) {
    char text[CUL_PATH_SIZE];
    const char *value = "";
    size_t variable = *folder == '$' ? strcspn(folder, "/:") : 0;
    if (variable) {
        snprintf(text, variable, "%s", folder + 1);
        value = cul_setting(text, NULL);
        if (!value || *value != '/') return 0;
    }
    return cul_join(text, folder + variable, length - variable, walk->name) &&
           cul_each_match(value, strlen(value), text, walk->visit, walk->context);
}

typedef enum { CUL_PLAIN_FOLDERS, CUL_WITH_PATTERNS } cul_syntax;

/* Relative and empty entries are left out: only the system may take them for the working folder. */
static CUL_COLD int cul_visit_list(const cul_walk *walk, const char *list, cul_syntax syntax) {
    while (list && *list) {
        size_t length = strcspn(list, ":;");
        if (CUL_HAS_PATTERNS && syntax == CUL_WITH_PATTERNS && strcspn(list, "$*") < length) {
            if (cul_visit_pattern(walk, list, length)) return 1;
        } else if (*list == '/' && cul_visit_folder(walk, list, length)) {
            return 1;
        }
        list += length;
        if (*list) list++;
    }
    return 0;
}

#ifdef __GLIBC__
#  include "places_glibc.c"
#else
#  define cul_visit_system_path(walk) 0
#  define cul_visit_cache(walk) 0
#endif

static CUL_COLD int cul_each_installed(const char *files, const char *folders, cul_visitor *visit,
                                       void *context) {
    CUL_EACH (name, files) {
        cul_walk walk = {name, visit, context};
        if (visit(name, CUL_NAME_ONLY, context) || cul_visit_system_path(&walk) ||
            (folders && cul_visit_cache(&walk)) ||
            cul_visit_list(&walk, cul_setting("LD_LIBRARY_PATH", NULL), CUL_PLAIN_FOLDERS) ||
            cul_visit_list(&walk, folders, CUL_WITH_PATTERNS))
            return 1;
    }
    return 0;
}
