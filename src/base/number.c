#include "base/number.h"

#include "base/text.h"

kbundle_error *kb_parse_number(const char *option, const char *text, uint64_t least, uint64_t most,
                               uint64_t *number)
{
    static const char units[] = "KMGT";
    if (!text)
        return NULL;
    const char *end = kb_scan_decimal(text, number);
    const char *unit = end && *end && kb_ends_with(option, "-size") ? strchr(units, *end) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    if (unit)
        end += kb_equal(end + 1, "iB") ? 3 : 1;
    if (!end || *end || *number > most >> shift || *number << shift < least)
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'", option,
                        least, most, text);
    *number <<= shift;
    return NULL;
}
