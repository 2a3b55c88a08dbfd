/* Fits a copy of the stand-in to this run's driver. The copy depends on the driver and exports only
 * what the driver does, so the dynamic linker itself gives the right answer for every name: the
 * wrapper, the driver's own symbol if the spec lacks it, or none. */

#define _GNU_SOURCE
#include "launcher.h"

#include <cuload.h>
#include <elf.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

__asm__(".pushsection .data\n"
        ".globl standin, standin_end\n"
        ".balign 16\n"
        "standin: .incbin \"" STANDIN "\"\n"
        "standin_end:\n"
        ".popsection");
extern __attribute__((visibility("hidden"))) char standin[], standin_end[];

static trace_setup setup;
static char *folder, *library, *alias;
static int named; /* CULOAD_DRIVER names the stand-in */

static char *joined(const char *first, char separator, const char *second) {
    char *both;
    if (asprintf(&both, "%s%c%s", first, separator, second) < 0) err(EXIT_TRACER_FAILED, NULL);
    return both;
}

static const Elf64_Shdr *section(size_t index) {
    return (const Elf64_Shdr *)(standin + ((const Elf64_Ehdr *)standin)->e_shoff) + index;
}

static const Elf64_Shdr *section_of_type(Elf64_Word type) {
    const Elf64_Shdr *found = section(0);
    while (found->sh_type != type)
        found++;
    return found;
}

static void fit(void) {
    const Elf64_Shdr *table = section_of_type(SHT_DYNSYM);
    char *names = standin + section(table->sh_link)->sh_offset;
    Elf64_Sym *symbol = (Elf64_Sym *)(standin + table->sh_offset);
    for (size_t left = table->sh_size / sizeof *symbol; left; left--, symbol++) {
        if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE) continue;
        if (strcmp(names + symbol->st_name, SETUP_SYMBOL) == 0) {
            const Elf64_Shdr *home = section(symbol->st_shndx);
            memcpy(standin + home->sh_offset + (symbol->st_value - home->sh_addr), &setup,
                   sizeof setup);
        } else if (strncmp(names + symbol->st_name, "cu", 2) == 0 &&
                   !cuload_has(names + symbol->st_name)) {
            *symbol = (Elf64_Sym){symbol->st_name, .st_info = ELF64_ST_INFO(STB_WEAK, STT_FUNC)};
        }
    }

    /* The stand-in was linked to a library whose name is as long as a path can be. */
    Elf64_Dyn *entry = (Elf64_Dyn *)(standin + section_of_type(SHT_DYNAMIC)->sh_offset);
    for (; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && strlen(names + entry->d_un.d_val) == PATH_MAX - 1)
            memcpy(names + entry->d_un.d_val, setup.driver, PATH_MAX);
}

/* A descendant may outlive the run with its folder on LD_LIBRARY_PATH. So that no other user can
 * make that folder again, it lies in one that stays. */
static char *home_in(const char *temporary) {
    char name[32];
    struct stat found;
    snprintf(name, sizeof name, "cuload-trace-%u", geteuid());
    char *home = joined(temporary, '/', name);
    if ((mkdir(home, 0700) != 0 && errno != EEXIST) || lstat(home, &found) != 0)
        err(EXIT_TRACER_FAILED, "cannot make %s", home);
    if (!S_ISDIR(found.st_mode) || found.st_uid != geteuid() || found.st_mode & (S_IWGRP | S_IWOTH))
        errx(EXIT_TRACER_FAILED, "%s is not a private folder: set TMPDIR", home);
    return home;
}

static void make_folder(void) {
    const char *chosen = getenv("TMPDIR"), *parent = chosen && *chosen ? chosen : "/tmp";
    char absolute[PATH_MAX];
    struct statvfs mount;
    if (!realpath(parent, absolute) || statvfs(absolute, &mount) != 0)
        err(EXIT_TRACER_FAILED, "cannot use the temporary folder %s", parent);
    if (strpbrk(absolute, ":;$"))
        errx(EXIT_TRACER_FAILED, "a library path cannot hold %s: set TMPDIR", absolute);
    if (mount.f_flag & ST_NOEXEC)
        errx(EXIT_TRACER_FAILED, "%s is mounted noexec: set TMPDIR to another folder", absolute);
    char *home = home_in(absolute);
    folder = joined(home, '/', "XXXXXX");
    if (!mkdtemp(folder)) err(EXIT_TRACER_FAILED, "cannot make a folder in %s", home);
    free(home);
    library = joined(folder, '/', "libcuda.so.1");
    alias = joined(folder, '/', "libcuda.so");
    atexit(stage_remove);
}

void stage_standin(int session) {
    setup.session = session;
    const char *driver = cuload_driver_path();
    if (*driver == '/')
        snprintf(setup.driver, sizeof setup.driver, "%s", driver);
    else if (!realpath(driver, setup.driver))
        err(EXIT_TRACER_FAILED, "%s", driver);
    fit();

    make_folder();
    size_t size = (uintptr_t)standin_end - (uintptr_t)standin;
    FILE *file = fopen(library, "wb");
    if (!file || fwrite(standin, size, 1, file) != 1 || fclose(file) != 0 ||
        symlink("libcuda.so.1", alias) != 0)
        err(EXIT_TRACER_FAILED, "cannot write %s", library);

    /* An empty entry would mean the working directory. */
    const char *others = getenv("LD_LIBRARY_PATH");
    char *path = others && *others ? joined(folder, ':', others) : NULL;
    setenv("LD_LIBRARY_PATH", path ? path : folder, 1);
    free(path);
    const char *chosen = getenv("CULOAD_DRIVER");
    named = chosen && *chosen;
    if (named) setenv("CULOAD_DRIVER", library, 1);
}

/* Descendants that outlive the run must still find their driver where CULOAD_DRIVER says. */
void stage_remove(void) {
    if (!folder) return;
    unlink(alias);
    if (named && symlink(setup.driver, alias) == 0 && rename(alias, library) == 0) return;
    unlink(library);
    rmdir(folder);
}
