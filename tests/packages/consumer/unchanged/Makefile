# Written for NVIDIA's toolkit. It names the stub's folder itself, and -lcuda before its object.
CUDA    ?= /usr/local/cuda
CFLAGS   = -O2 -I$(CUDA)/include
LDFLAGS  = -L$(CUDA)/lib64/stubs -Wl,--no-as-needed -lcuda -ldl

app: app.o

others: nvrtc-app nvjitlink-app nvml-app
nvrtc-app:     LIBS = -lnvrtc
nvjitlink-app: LIBS = -lnvJitLink
nvml-app:      LIBS = -lnvidia-ml
%-app: ../%.c
	$(CC) $(CFLAGS) -DCOMPAT -L$(CUDA)/lib64 -Wl,--no-as-needed $(LIBS) $< -o $@
