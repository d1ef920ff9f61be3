# The C programs of the first release, built against its header and linked with today's library.

V1_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/golden/v1-c/*.c))

test: $(V1_PROGRAMS)

$(V1_PROGRAMS): $(BUILD)/%: %.c $(BUILD)/libkbundle.so
	@mkdir -p $(@D)
	$(STEP) $(LINK) -std=c11 -D_GNU_SOURCE -I$(<D) $< $(USE_LIBRARY) -o $@
