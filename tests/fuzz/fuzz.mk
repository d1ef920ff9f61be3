# The fuzzer, which docs/robustness.md describes.

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 300
FUZZ_CFLAGS = -O1 -gline-tables-only -DKB_ARENA_UNPOOLED \
              -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
FUZZ_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/fuzz/*.c))

.PHONY: fuzzer fuzz fuzz-replay

$(BUILD)/fuzzer: $(FUZZ_OBJECTS) $(filter-out %/cli/main.o,$(CLI_OBJECTS)) $(BUILD)/libkbundle.a
	$(STEP) $(LINK) -fsanitize=fuzzer $^ $(MODULE_LIBS) -ldl $(LDLIBS) -o $@

fuzzer: all $(BUILD)/tests/programs/encode $(BUILD)/tests/programs/sweep
	@$(MAKE) $(BUILD)/fuzz/fuzzer BUILD=$(BUILD)/fuzz CC='$(FUZZ_CC)' CFLAGS='$(FUZZ_CFLAGS)'

fuzz: fuzzer
	@tests/fuzz/run.sh $(BUILD) -max_total_time=$(FUZZ_SECONDS)

fuzz-replay: fuzzer
	@tests/fuzz/run.sh $(BUILD) -seed=1 -runs=1000

-include $(FUZZ_OBJECTS:.o=.d)
