#include "jail/limits/quantity.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/clock.h"
#include "shared/base/macros.h"
#include "shared/text/duration.h"
#include "shared/text/text.h"

#define NUMERALS TEXT_DIGITS "."
#define SECONDS_PER_YEAR (INT64_C(366) * 24 * 3600)

struct unit {
	const char *spellings; /* each between spaces; "  " is the bare number */
	double factor;
};

static const struct unit sizes[] = {
	{ "  b ", 1 }, { " k kb kib ", KIB }, { " m mb mib ", MIB }, { " g gb gib ", GIB }, { 0 },
};
static const struct unit things[] = { { "  ", 1 }, { 0 } };
static const struct unit cpus[] = { { "  ", 1000 }, { 0 } };

const struct quantity quantity_bytes = { sizes, MIB, INT64_C(1) << 50,
					 "a size of at least 1M, such as 512M or 4G", 0 };
const struct quantity quantity_count = { things, 1, 1 << 22, "a whole number from 1 to 4194304",
					 0 };
const struct quantity quantity_millicores = { cpus, 10, INT64_C(1000) * 4096,
					      "a number of CPUs, such as 2 or 0.5", 0 };
const struct quantity quantity_nanoseconds = { NULL, NS_PER_MS, (SECONDS_PER_YEAR * NS_PER_SECOND),
					       "a time above 0, such as 90s, 10m or 2h", 1 };
const struct quantity quantity_seconds = { NULL, 1, SECONDS_PER_YEAR,
					   "a time in whole seconds, such as 90s, 10m or 2h",
					   NS_PER_SECOND };

static double factor_of(const struct unit *units, const char *text, size_t length)
{
	char spelling[16];

	if (length + sizeof("  ") > sizeof(spelling))
		return NAN;
	snprintf(spelling, sizeof(spelling), " %.*s ", (int)length, text);
	for (; units->spellings; units++) {
		if (strcasestr(units->spellings, spelling))
			return units->factor;
	}
	return NAN;
}

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " ");
}

/* The sum of its terms, or NAN. A number without a unit must stand alone: 1G5 is unclear. */
static double sum_terms(const struct unit *units, const char *text)
{
	const char *first = skip_spaces(text);
	const char *term = first;
	double sum = 0;

	do {
		char *end;
		const double number = strtod(term, &end);
		const char *unit = skip_spaces(end);
		const size_t length = strcspn(unit, NUMERALS " ");

		/* strtod also takes signs, exponents and hexadecimal. */
		if (end == term || end != term + strspn(term, NUMERALS) ||
		    (length == 0 && (term != first || *unit)))
			return NAN;
		sum += number * factor_of(units, unit, length);
		term = skip_spaces(unit + length);
	} while (*term);
	return sum;
}

/* In the quantity's own unit, or NAN. */
static double amount_of(const struct quantity *quantity, const char *text)
{
	double ns;

	if (quantity->units)
		return sum_terms(quantity->units, text);

	const char *rest = duration_read(text, false, &ns);
	return rest && !*rest ? ns / (double)quantity->unit_ns : NAN;
}

bool quantity_parse(const struct quantity *quantity, const char *text, int64_t *ret_value)
{
	const double value = amount_of(quantity, text);

	if (!(value >= (double)quantity->least && value <= (double)quantity->most))
		return false;

	/* Where 1 is a real amount, rounding would change what was meant. */
	*ret_value = llround(value);
	return quantity->least > 1 || (double)*ret_value == value;
}

bool quantity_parse_or_zero(const struct quantity *quantity, const char *text, int64_t *ret_value)
{
	*ret_value = 0;
	return amount_of(quantity, text) == 0 || quantity_parse(quantity, text, ret_value);
}
