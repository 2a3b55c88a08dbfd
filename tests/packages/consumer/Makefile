copied: main.c cuload.c cuload.h
	$(CC) -ffunction-sections -fdata-sections -Wl,--gc-sections main.c cuload.c -ldl -o $@

app: main.c
	$(CC) main.c $(shell pkg-config --cflags --libs cuload) -o $@

ported: main.c
	$(CC) -DCOMPAT main.c $(shell pkg-config --cflags --libs cuload-compat) -o $@
