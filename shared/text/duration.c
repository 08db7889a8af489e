/* The one parser of durations. */
#include "shared/text/duration.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/clock.h"
#include "shared/base/macros.h"
#include "shared/text/text.h"

#define NUMERALS TEXT_DIGITS "."
#define SPACES " \t\n\v\f\r"
#define HOUR_NS (60 * NS_PER_MINUTE)
#define DAY_NS (24 * HOUR_NS)

static const struct {
	const char *names[5];
	int64_t ns;
} units[] = {
	{ { "ms" }, NS_PER_MS },
	{ { "s", "sec", "secs", "second", "seconds" }, NS_PER_SECOND },
	{ { "m", "min", "mins", "minute", "minutes" }, NS_PER_MINUTE },
	{ { "h", "hr", "hrs", "hour", "hours" }, HOUR_NS },
	{ { "d", "day", "days" }, DAY_NS },
	{ { "w", "week", "weeks" }, 7 * DAY_NS },
};

/* The length of the unit that the LENGTH letters at WORD name, or 0. */
static int64_t unit_ns(const char *word, size_t length)
{
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		for (size_t j = 0; j < COUNT_OF(units[i].names) && units[i].names[j]; j++) {
			const char *name = units[i].names[j];

			if (strlen(name) == length && strncasecmp(word, name, length) == 0)
				return units[i].ns;
		}
	}
	return 0;
}

const char *duration_read(const char *text, bool is_strict, double *ret_ns)
{
	const char *first = text + strspn(text, SPACES);
	const char *term = first;

	*ret_ns = 0;
	do {
		char *end;
		const double number = strtod(term, &end);
		const char *unit = end + strspn(end, SPACES);
		size_t length = 0;

		/* strtod also takes signs, exponents and hexadecimal. */
		if (end == term || end != term + strspn(term, NUMERALS))
			return NULL;

		/* A number without a unit must stand alone: 1h30 is unclear. */
		if (!*unit && term == first && !is_strict) {
			*ret_ns = number * NS_PER_SECOND;
			return unit;
		}

		while (isalpha((unsigned char)unit[length]))
			length++;
		const int64_t ns = unit_ns(unit, length);
		if (ns == 0 || (is_strict && length == 1 && *unit == 'M'))
			return NULL;

		*ret_ns += number * (double)ns;
		term = unit + length + strspn(unit + length, SPACES);
	} while (strspn(term, NUMERALS) > 0);
	return term;
}
