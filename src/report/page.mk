# The HTML report's page, which is built into the library, and the checks of its script.

PAGE := src/report/page
PAGE_BUILD := $(BUILD)/$(PAGE)
# A module comes after those whose values it uses as it starts.
PAGE_MODULES := $(addprefix $(PAGE)/,dom.js words.js data.js arrows.js squarify.js parts.js \
                    summary.js coverage.js treemap.js kernels.js findings.js main.js)

# No compiled tool is run, so this works in a cross build too.
AS_C_BYTES = od -An -v -to1 | sed -e "s/ \([0-7]*\)/'\\\\\1',/g" -e '$$ a 0'

$(PAGE_BUILD)/page.js.inc: $(PAGE_MODULES)
$(PAGE_BUILD)/page.css.inc: $(PAGE)/page.css
$(PAGE_BUILD)/page.html.inc: $(PAGE)/page.html
PAGE_INCLUDES := $(addprefix $(PAGE_BUILD)/page.,js.inc css.inc html.inc)
$(PAGE_INCLUDES): src/report/page.mk
	@mkdir -p $(@D)
	$(STEP) sed '/^import /d' $(filter $(PAGE)/%,$^) | $(AS_C_BYTES) >$@

PAGE_USERS := $(BUILD)/src/report/html/document.o tidy/src/report/html/document.c
$(PAGE_USERS): $(PAGE_INCLUDES)
$(PAGE_USERS): private LANGUAGE += -I$(PAGE_BUILD)

.PHONY: lint-page typecheck-page
lint: lint-page
typecheck: typecheck-page

# Debian's ESLint needs to be told where its modules are if Node.js is not Debian's.
lint-page:
	NODE_PATH=/usr/share/nodejs eslint --format unix --max-warnings 0 $(PAGE)

typecheck-page:
	tsc --project $(PAGE)/jsconfig.json
