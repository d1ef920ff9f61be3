# kbundle_loader.h, which docs/loader.md describes.

LOADER := $(BUILD)/kbundle_loader.h

all: $(LOADER)

$(LOADER): src/loader/assemble.sh $(wildcard src/loader/*.[ch] src/portable/*.[ch])
	@mkdir -p $(@D)
	$(STEP) $< >$@

LOADER_USERS := $(BUILD)/tests/programs/loader $(BUILD)/tests/fuzz/loader.o \
    $(addprefix tidy/,tests/programs/loader.c tests/fuzz/loader.c tests/support/load_image.c \
                      samples/vulkan/compute.c)
$(LOADER_USERS): $(LOADER)
$(LOADER_USERS): private LANGUAGE += -isystem $(BUILD)
tidy/samples/vulkan/compute.c: $(BUILD)/shaders.h
$(BUILD)/shaders.h: $(BUILD)/kbundle
	$< bundle samples/saxpy.spv --embed shaders --header $@ -o $(BUILD)/shaders.o
tidy/src/loader/loader.c: private LANGUAGE += -DKBUNDLE_LOADER_ZSTD
