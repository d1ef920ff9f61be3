# The directory of drop-in tools, for a compiler's -B.

COMPAT_TOOLS := clang-offload-bundler clang-offload-packager llvm-offload-binary \
                clang-offload-wrapper clang-offload-extract
COMPAT_LINKS := $(COMPAT_TOOLS:%=$(BUILD)/compat/%)

all: $(COMPAT_LINKS)

$(COMPAT_LINKS): | $(BUILD)/kbundle
	@mkdir -p $(@D)
	$(STEP) ln -sf ../kbundle $@
