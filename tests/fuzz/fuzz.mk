# The fuzzer, which docs/development.md describes.

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 300
FUZZ_CFLAGS = -gline-tables-only -DKB_ARENA_UNPOOLED \
              -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
FUZZ_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/fuzz/*.c))

.PHONY: fuzz fuzz-replay

$(BUILD)/fuzzer: $(FUZZ_OBJECTS) $(filter-out %/cli/main.o,$(CLI_OBJECTS)) $(BUILD)/libkbundle.a
	$(STEP) $(LINK) -fsanitize=fuzzer $^ $(MODULE_LIBS) -ldl $(LDLIBS) -o $@

fuzz: FUZZ_CFLAGS += -O1
fuzz: FUZZ_RUN = -max_total_time=$(FUZZ_SECONDS)
# For so short a run, optimizing would take longer than it saves.
fuzz-replay: FUZZ_RUN = -seed=1 -runs=500

fuzz fuzz-replay: all $(TEST_PROGRAMS)
	@$(MAKE) $(BUILD)/$@/fuzzer BUILD=$(BUILD)/$@ CC='$(FUZZ_CC)' CFLAGS='$(FUZZ_CFLAGS)'
	@BUILD=$(BUILD) tests/fuzz/run.sh $(BUILD)/$@/fuzzer $(FUZZ_RUN)

-include $(FUZZ_OBJECTS:.o=.d)
