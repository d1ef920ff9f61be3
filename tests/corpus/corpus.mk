# make corpus: counts and verdicts on real releases, which docs/development.md describes.

.PHONY: corpus
corpus: all $(TEST_PROGRAMS) | $(filter interop-deps,$(MAKECMDGOALS))
	@tests/corpus/fetch
	@BUILD=$(BUILD) tests/run tests/corpus/*.sh

SCRIPTS += tests/corpus/fetch
