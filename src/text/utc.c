#include "text/utc.h"

#include <time.h>

#include "base/text.h"

#define LAST_SECOND_OF_9999 INT64_C(253402300799)

/* Reads an optional separator and then exactly `count` digits. Passes NULL through. */
static const char *scan_digits(const char *text, char separator, int count, int maximum, int *value)
{
    *value = 0;
    if (text && separator && *text == separator)
        text++;
    for (; text && count; count--) {
        if (!kb_is_digit(*text))
            return NULL;
        *value = *value * 10 + (*text++ - '0');
    }
    return *value <= maximum ? text : NULL;
}

/* Digits beyond nanoseconds are dropped. */
static const char *scan_fraction(const char *text, uint32_t *nanoseconds)
{
    *nanoseconds = 0;
    if (!text || (*text != '.' && *text != ','))
        return text;
    if (!kb_is_digit(*++text))
        return NULL;
    for (uint32_t scale = 100000000; kb_is_digit(*text); scale /= 10)
        *nanoseconds += scale * (uint32_t)(*text++ - '0');
    return text;
}

static const char *format_utc(struct kb_arena *arena, int64_t seconds, uint32_t nanoseconds)
{
    struct tm time;
    if (seconds > LAST_SECOND_OF_9999 || !gmtime_r(&(time_t){seconds}, &time) ||
        time.tm_year < -1900)
        return NULL;
    int digits = nanoseconds ? 9 : 0;
    for (; digits && nanoseconds % 10 == 0; digits--)
        nanoseconds /= 10;
    return kb_sprintf(arena, "%04d-%02d-%02dT%02d:%02d:%02d%s%.*" PRIu32 "Z", time.tm_year + 1900,
                      time.tm_mon + 1, time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec,
                      digits ? "." : "", digits, nanoseconds);
}

const char *kb_utc_from_seconds(struct kb_arena *arena, uint64_t seconds)
{
    return format_utc(arena, (int64_t)kb_min(seconds, INT64_MAX), 0);
}

static bool parse_offset(const char *text, int *minutes)
{
    int hours;
    *minutes = 0;
    if (!text || (*text != '+' && *text != '-'))
        return kb_equal(text, "Z") || kb_equal(text, "z");
    const char *end = scan_digits(text + 1, 0, 2, 23, &hours);
    if (end && *end)
        end = scan_digits(end, ':', 2, 59, minutes);
    *minutes = (hours * 60 + *minutes) * (*text == '-' ? -1 : 1);
    return end && !*end;
}

const char *kb_utc_from_iso(struct kb_arena *arena, const char *text)
{
    int year, month, day, hour, minute, second = 0, offset;
    uint32_t nanoseconds;
    text = scan_digits(scan_digits(scan_digits(text, 0, 4, 9999, &year), '-', 2, 12, &month), '-',
                       2, 31, &day);
    if (!text || (kb_to_lower(*text) != 't' && *text != ' '))
        return NULL;
    text = scan_digits(scan_digits(text + 1, 0, 2, 23, &hour), ':', 2, 59, &minute);
    if (text && (*text == ':' || kb_is_digit(*text)))
        text = scan_digits(text, ':', 2, 60, &second);
    if (!parse_offset(scan_fraction(text, &nanoseconds), &offset))
        return NULL;
    /* timegm() moves a day that does not exist into another month. */
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    int64_t midnight = timegm(&date);
    if (month == 0 || date.tm_mon != month - 1)
        return NULL;
    return format_utc(arena, midnight + (int64_t)(hour * 60 + minute - offset) * 60 + second,
                      nanoseconds);
}

bool kb_parse_time_span(const char *text, uint64_t *nanoseconds)
{
    uint64_t days;
    const char *after_days = kb_after(kb_scan_decimal(text, &days), ".");
    int hours, minutes, seconds;
    uint32_t rest;
    text = scan_digits(after_days ? after_days : text, 0, 2, 23, &hours);
    text = scan_digits(kb_after(text, ":"), 0, 2, 59, &minutes);
    text = scan_fraction(scan_digits(kb_after(text, ":"), 0, 2, 59, &seconds), &rest);
    days = after_days ? days : 0;
    if (!text || *text || days > 200000)
        return false;
    *nanoseconds =
        (days * 86400 + (uint64_t)((hours * 60 + minutes) * 60 + seconds)) * 1000000000 + rest;
    return true;
}
