/* Installed as lib/cuload/libcuda.so, for builds that say -lcuda. It is a linker script. */
INPUT(cuload-pull.o ../libcuload.a -ldl)
