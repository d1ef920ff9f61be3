# An OpenCL program with its device code inside it. It needs kbundle installed, and an OpenCL
# loader and headers (Debian: ocl-icd-opencl-dev).
#
#     make && ./saxpy

PKG_CONFIG ?= pkg-config
KBUNDLE := $(shell $(PKG_CONFIG) --variable=kbundle kbundle)
CPPFLAGS += $(shell $(PKG_CONFIG) --cflags kbundle OpenCL)
LDLIBS += $(shell $(PKG_CONFIG) --libs kbundle OpenCL)

saxpy: saxpy.o kernels.o

# The depfile adds every file that the spec names.
kernels.o: kernels.json
	$(KBUNDLE) bundle --spec $< --compress --embed kernels -o $@ --depfile kernels.d --depfile-phony

-include kernels.d

.PHONY: clean
clean:
	rm -f saxpy saxpy.o kernels.o kernels.d
