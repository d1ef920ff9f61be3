# A Vulkan program with its shaders inside it, which links nothing of kbundle's. It needs kbundle
# installed, glslang and Vulkan (Debian: glslang-tools libvulkan-dev mesa-vulkan-drivers).
#
#     make && ./compute square

PKG_CONFIG ?= pkg-config
KBUNDLE := $(shell $(PKG_CONFIG) --variable=kbundle kbundle)
CPPFLAGS += $(shell $(PKG_CONFIG) --cflags kbundle vulkan)
LDLIBS += $(shell $(PKG_CONFIG) --libs vulkan)

compute: compute.o shaders.o
compute.o: shaders.h

# Each image is named after its file. One call makes both targets, which `&:` tells GNU Make 4.3.
shaders.o shaders.h &: square.spv triple.spv
	$(KBUNDLE) bundle --named $^ --embed shaders --header shaders.h -o shaders.o

%.spv: %.comp
	glslangValidator --quiet -V $< -o $@

.PHONY: clean
clean:
	rm -f compute *.o *.spv shaders.h
