/* For a ready pair that has no C of its own, and so no way to ask the library. */

int cuload_version(void) {
    return 0;
}
