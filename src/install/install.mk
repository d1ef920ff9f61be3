# make install, uninstall, dist and deb. docs/install.md describes them and their variables.

# The scripts take these from the environment, where a path needs no quoting. Defaults for the
# directories are in install.sh.
INSTALL_GOALS := install uninstall dist deb
$(INSTALL_GOALS): export BUILD := $(BUILD)
$(INSTALL_GOALS): export SONAME := $(SONAME)
$(INSTALL_GOALS): export VERSION = \
    $(shell sed -n 's/^.define KBUNDLE_VERSION "\(.*\)"/\1/p' include/kbundle.h)
install uninstall deb: export DROP_IN_NAMES = $(COMPAT_TOOLS)
install deb: export STATIC_LIBS = $(strip $(shell $(PKG_CONFIG) --static --libs $(MODULES))) -ldl
install deb: export POINTER_SIZE = \
    $(shell echo __SIZEOF_POINTER__ | $(CC) $(CPPFLAGS) $(CFLAGS) -E -P -)

.PHONY: $(INSTALL_GOALS)

# Part of `all`, so that `sudo make install` has nothing left to build.
all: $(BUILD)/generate-manual

$(BUILD)/generate-manual: $(BUILD)/src/install/manual/generate.o \
        $(filter-out %/cli/main.o,$(CLI_OBJECTS)) $(BUILD)/libkbundle.a
	$(STEP) $(LINK) $^ $(MODULE_LIBS) $(LDLIBS) -o $@

install: all
	@src/install/install.sh install

uninstall:
	@src/install/install.sh uninstall

dist:
	@src/install/dist.sh

# A build of its own, whose debugging information, and so its build ID, names no directory.
deb:
	@$(MAKE) --no-print-directory all BUILD=$(BUILD)/deb PATH_MAP='-ffile-prefix-map="$$$$PWD"=.'
	@src/install/deb.sh

COMPILE += $(PATH_MAP)
LINK += $(PATH_MAP)

SCRIPTS += $(wildcard src/install/manual/*.bash)

-include $(BUILD)/src/install/manual/generate.d
