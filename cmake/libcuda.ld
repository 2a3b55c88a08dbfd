/* A linker script for builds that say -lcuda, installed as lib/cuload/libcuda.a. By that name
 * -Bstatic finds it too, and no search for the driver takes it for one. */
INPUT(cuload-pull.o ../libcuload.a -ldl)
