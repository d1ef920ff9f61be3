# make bench: kbundle beside its peers, and on growing inputs. main.py lists the variables.

.PHONY: bench
bench: export BUILD := $(BUILD)
bench: $(BUILD)/kbundle $(BUILD)/tests/bench/stopwatch | interop-deps
	@bash -ac '. tests/support/tools.sh; exec python3 -B tests/bench/main.py'

$(BUILD)/tests/bench/stopwatch: tests/bench/stopwatch.c
	@mkdir -p $(@D)
	$(STEP) $(COMPILE) $(LDFLAGS) $< -o $@
