/* A header of the library that programs do not include themselves. */
#ifdef __cplusplus
extern "C"
#endif
#if defined(_WIN32) && defined(EVERY_BUILD)
    __declspec(dllexport)
#endif
    int every_in_part(void);

static inline int every_in_part_again(void) {
    return every_in_part();
}
