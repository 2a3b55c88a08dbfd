copied: main.c cuload.c cuload.h
	$(CC) -ffunction-sections -fdata-sections -Wl,--gc-sections main.c cuload.c -ldl -o $@

app: main.c
	$(CC) main.c $(shell pkg-config --cflags --libs cuload) -o $@

ported: main.c
	$(CC) -DCOMPAT main.c $(shell pkg-config --cflags --libs cuload-compat) -o $@

others: $(foreach name,nvrtc nvjitlink nvml,$(name)-app $(name)-ported)

%-copied: %.c cuload_%.c cuload_%.h
	$(CC) $< cuload_$*.c -ldl -o $@

%-app: %.c
	$(CC) $< $(shell pkg-config --cflags --libs cuload-$*) -o $@

%-ported: %.c
	$(CC) -DCOMPAT $< $(shell pkg-config --cflags --libs cuload-$*-compat) -o $@
