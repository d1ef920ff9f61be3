/* What prune and patch share: where the output goes, and how they report. */
#ifndef KB_CLI_REWRITE_H
#define KB_CLI_REWRITE_H

#include "cli/cli.h"

/* False for "-", which is standard input or output. */
bool is_directory(const char *operand);
/* Reads -o, --in-place and --dry-run. `*output` becomes "-" for any name of standard output, and
 * NULL for a dry run. */
KB_MUST_CHECK kbundle_error *find_output(const struct cli *cli, const char **output);
/* Appends a line with the input's name, and its size before and after. */
void append_sizes(struct cli *cli, struct kb_buffer *text, const kbundle_value *result);

typedef kbundle_error *summary_printer(struct cli *cli, const kbundle_value *result, FILE *stream);
/* Gives back the job's error, or else prints its result where it does not mix with the output. */
KB_MUST_CHECK kbundle_error *end_rewrite(struct cli *cli, const char *output, kbundle_error *error,
                                         const kbundle_result *result,
                                         summary_printer *print_summary);

#endif
