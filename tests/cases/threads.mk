.PHONY: sanitize-threads
sanitize-threads:
	$(MAKE) test ONLY=threads BUILD=$(BUILD)/sanitize-threads CFLAGS='-O1 -g1 -fsanitize=thread'
