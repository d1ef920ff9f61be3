# make          builds build/kbundle, libkbundle.a, libkbundle.so and kbundle_loader.h
# make deps     installs the Debian packages that the build and the tests need
# make demo     bundles, lists, verifies and unbundles the samples
# make test     runs the tests that need no reference tool
# The targets for developers are in docs/development.md.

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

# pkg-config name : Debian package
LIBRARIES := libelf:libelf-dev libzstd:libzstd-dev libcjson:libcjson-dev nettle:nettle-dev \
             yaml-0.1:libyaml-dev liblz4:liblz4-dev zlib:zlib1g-dev
MODULES := $(foreach pair,$(LIBRARIES),$(firstword $(subst :, ,$(pair))))
# Loaded on first use, so only their headers are needed to build.
LOADED := libarchive:libarchive-dev liblzma:liblzma-dev
PACKAGES := gcc libc6-dev binutils pkg-config jq xz-utils bzip2 zstd zip \
            $(foreach pair,$(LIBRARIES) $(LOADED),$(lastword $(subst :, ,$(pair))))

WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wcast-qual \
            -Wwrite-strings -Wstrict-prototypes -Wmissing-prototypes
# Asked for on first use, so that `make deps all` sees the packages that it has just installed.
MODULE_CFLAGS = $(eval MODULE_CFLAGS := $(patsubst -I%,-isystem %,\
                    $(shell $(PKG_CONFIG) --cflags $(MODULES) libarchive liblzma)))$(MODULE_CFLAGS)
MODULE_LIBS = $(shell $(PKG_CONFIG) --libs $(MODULES)) -ldl
LANGUAGE = -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Iinclude -Isrc $(MODULE_CFLAGS)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -pthread $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) -pthread $(CFLAGS) $(LDFLAGS)

# Each step prints one short line; V=1 prints the commands.
STEP = $(if $(V),,@printf '%s\n' '$@';)

SONAME := libkbundle.so.0
SOURCES := $(sort $(wildcard src/*/*.c src/*/*/*.c))
CLI_SOURCES := $(filter src/cli/% src/compat/%,$(SOURCES))
LIBRARY_SOURCES := $(filter-out $(CLI_SOURCES) src/install/% src/loader/%,$(SOURCES))
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o)
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/%.o)
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/programs/*.c))

.PHONY: all deps check-deps demo test interop interop-deps sanitize lint format typecheck clean
.DELETE_ON_ERROR:

all: $(BUILD)/kbundle $(BUILD)/libkbundle.a $(BUILD)/libkbundle.so

deps:
	@tests/support/install-packages $(PACKAGES)

check-deps: $(filter deps,$(MAKECMDGOALS))
	@missing=; \
	command -v $(firstword $(CC)) >/dev/null || missing=" gcc libc6-dev"; \
	command -v $(PKG_CONFIG) >/dev/null || missing="$$missing pkg-config"; \
	for pair in $(LIBRARIES) $(LOADED); do \
	    $(PKG_CONFIG) --exists "$${pair%:*}" 2>/dev/null || missing="$$missing $${pair#*:}"; \
	done; \
	[ -z "$$missing" ] || { \
	    echo "These packages are missing (Debian's names):$$missing"; \
	    echo "Install them, or run: make deps"; exit 1; } >&2

$(BUILD)/%.o: %.c Makefile | check-deps
	@mkdir -p $(@D)
	$(STEP) $(COMPILE) -fPIC -fvisibility=hidden -MMD -MP -c $< -o $@

$(BUILD)/libkbundle.a: $(LIBRARY_OBJECTS)
	@rm -f $@
	$(STEP) $(AR) qcsD $@ $^

$(BUILD)/$(SONAME): $(LIBRARY_OBJECTS) src/libkbundle.map
	$(STEP) $(LINK) -shared -Wl,-soname,$(SONAME),--version-script=src/libkbundle.map \
	    $(LIBRARY_OBJECTS) $(MODULE_LIBS) $(LDLIBS) -o $@

$(BUILD)/libkbundle.so: $(BUILD)/$(SONAME)
	$(STEP) ln -sf $(SONAME) $@

$(BUILD)/kbundle: $(CLI_OBJECTS) $(BUILD)/libkbundle.a
	$(STEP) $(LINK) $^ $(MODULE_LIBS) $(LDLIBS) -o $@

# The sample and the test programs use the shared library, as other people's programs would.
USE_LIBRARY = -L$(BUILD) -lkbundle -Wl,-rpath,$(abspath $(BUILD))

$(BUILD)/samples/%: samples/%.c $(BUILD)/libkbundle.so
	@mkdir -p $(@D)
	$(STEP) $(COMPILE) $(LDFLAGS) $< $(USE_LIBRARY) -o $@

$(BUILD)/tests/programs/%: tests/programs/%.c $(wildcard tests/programs/*.h) $(BUILD)/libkbundle.so
	@mkdir -p $(@D)
	$(STEP) $(COMPILE) $(LDFLAGS) $< $(USE_LIBRARY) $(MODULE_LIBS) -o $@

demo: $(BUILD)/kbundle $(BUILD)/samples/pick_image
	@samples/demo.sh $(BUILD)

test: all $(TEST_PROGRAMS) $(BUILD)/samples/pick_image
	@BUILD=$(BUILD) tests/run tests/cases/*.sh

interop-deps:
	@tests/support/install-reference-tools

interop: all $(TEST_PROGRAMS) | $(filter interop-deps,$(MAKECMDGOALS))
	@BUILD=$(BUILD) tests/run tests/interop/*.sh

sanitize:
	$(MAKE) test BUILD=$(BUILD)/sanitize \
	    CFLAGS='-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all'

C_FILES = $(wildcard include/*.h src/*/*.[ch] src/*/*/*.[ch] samples/*.c samples/*/*.c tests/*/*.[ch])
SCRIPTS = .ci/run tests/run $(wildcard src/*/*.sh src/*/*.bash docs/*.sh samples/*.sh tests/*/*.sh) \
          $(filter-out %.c %.sh,$(wildcard tests/support/*))
TIDIED := $(addprefix tidy/,$(filter %.c,$(C_FILES)))

.PHONY: $(TIDIED)
$(TIDIED): tidy/%: | check-deps
	@clang-tidy --quiet $* -- $(LANGUAGE) 2>/dev/null

lint: $(TIDIED)
	clang-format --dry-run --Werror $(C_FILES)
	shellcheck --external-sources $(SCRIPTS)

format:
	clang-format -i $(C_FILES)

CLANG ?= clang
typecheck:
	$(MAKE) all BUILD=$(BUILD)/gcc CC=gcc CFLAGS='-O2 -Werror'
	$(MAKE) all BUILD=$(BUILD)/clang CC=$(CLANG) CFLAGS='-O0 -Werror'

clean:
	rm -rf $(BUILD)

include $(wildcard src/*/*.mk tests/*/*.mk)

-include $(LIBRARY_OBJECTS:.o=.d) $(CLI_OBJECTS:.o=.d)
