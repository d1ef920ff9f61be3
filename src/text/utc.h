/* Times and durations as text, without the clock, the time zone or the locale. */
#ifndef KB_TEXT_UTC_H
#define KB_TEXT_UTC_H

#include "base/arena.h"

/* Converts an ISO 8601 time with any offset to the form "2025-01-02T03:04:05[.fraction]Z". Gives
 * NULL if the text is no such time, or if the arena fails. */
const char *kb_utc_from_iso(struct kb_arena *arena, const char *text);
const char *kb_utc_from_seconds(struct kb_arena *arena, uint64_t seconds);

/* Parses a duration as .NET writes a TimeSpan: "[days.]hh:mm:ss[.fraction]". */
bool kb_parse_time_span(const char *text, uint64_t *nanoseconds);

#endif
