# The vendored pair, and the libraries made of it.

PAIR := include/cuload.h src/cuload.c
