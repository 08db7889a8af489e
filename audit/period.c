/* Parses dates and times of day, in the spellings that people and common tools use. */
#include "audit/period.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "shared/base/clock.h"
#include "shared/text/duration.h"
#include "shared/text/text.h"

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)
#define FIRST_YEAR (1970 - 1900)

/* A date and time as written, before the time zone is applied. */
struct reading {
	struct tm fields;
	int64_t fraction_ms;
	int64_t precision_ms;
	bool is_zoned;
};

static const char *const date_formats[] = {
	"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y",
};

static const struct {
	const char *format;
	int64_t precision_ms;
} time_formats[] = {
	{ "%I:%M:%S %p", SECOND_MS }, { "%I:%M %p", MINUTE_MS }, { "%I %p", HOUR_MS },
	{ "%H:%M:%S", SECOND_MS },    { "%H:%M", MINUTE_MS },
};

static const char *skip_spaces(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* What follows WORD, in any case, and the spaces after it; or NULL. */
static const char *after_word(const char *text, const char *word)
{
	const size_t length = strlen(word);

	if (strncasecmp(text, word, length) != 0 || isalpha((unsigned char)text[length]))
		return NULL;
	return skip_spaces(text + length);
}

/* "10m", "1.5 days ago", "-2h" or "now". */
static bool read_time_ago(const char *text, double *ret_ms)
{
	const char *rest = after_word(text, "now");
	double ns;

	*ret_ms = 0;
	if (rest)
		return !*rest;

	rest = duration_read(text + (*text == '-'), true, &ns);
	if (!rest)
		return false;

	*ret_ms = ns / NS_PER_MS;
	return !*(after_word(rest, "ago") ?: rest);
}

/* Changes FIELDS only if FORMAT fits. strptime would take "01/02/03" for the year 1. */
static const char *read_format(const char *text, const char *format, struct tm *fields)
{
	struct tm read = *fields;
	const char *rest = strptime(text, format, &read);

	if (!rest || read.tm_year < FIRST_YEAR || isdigit((unsigned char)*rest))
		return NULL;
	*fields = read;
	return rest;
}

/* FIELDS come in as today's. */
static const char *read_date(const char *text, struct tm *fields)
{
	const char *rest = after_word(text, "yesterday");

	if (rest) {
		fields->tm_mday--;
		timegm(fields);
		return rest;
	}
	if (strspn(text, TEXT_DIGITS) == strlen("YYYYMMDD"))
		return read_format(text, "%Y%m%d", fields);

	rest = after_word(text, "today");
	for (size_t i = 0; !rest && i < COUNT_OF(date_formats); i++)
		rest = read_format(text, date_formats[i], fields);
	return rest;
}

static const char *read_fraction(const char *text, struct reading *reading)
{
	if (!text || reading->precision_ms != SECOND_MS || (*text != '.' && *text != ',') ||
	    !isdigit((unsigned char)text[1]))
		return text;

	for (text++; isdigit((unsigned char)*text); text++) {
		if (reading->precision_ms > 1) {
			reading->precision_ms /= 10;
			reading->fraction_ms += (*text - '0') * reading->precision_ms;
		}
	}
	return text;
}

static const char *read_time(const char *text, struct reading *reading)
{
	for (size_t i = 0; i < COUNT_OF(time_formats); i++) {
		const char *rest = read_format(text, time_formats[i].format, &reading->fields);

		if (rest) {
			reading->precision_ms = time_formats[i].precision_ms;
			return read_fraction(rest, reading);
		}
	}
	return NULL;
}

/* What may follow a date: "T14:30", " 14:30", or without colons "T1430" and "T143015". */
static const char *read_time_after_date(const char *text, struct reading *reading)
{
	const char *time =
		skip_spaces(text + (toupper((unsigned char)*text) == 'T' || *text == ','));
	const size_t digits = strspn(time, TEXT_DIGITS);

	if (digits == strlen("HHMMSS")) {
		reading->precision_ms = SECOND_MS;
		return read_fraction(read_format(time, "%H%M%S", &reading->fields), reading);
	}
	if (digits == strlen("HHMM")) {
		reading->precision_ms = MINUTE_MS;
		return read_format(time, "%H%M", &reading->fields);
	}
	return digits ? read_time(time, reading) : text;
}

/* Reads "Z", "UTC", "+02:00" or "GMT+0200" if it is there. */
static const char *read_zone(const char *text, struct reading *reading)
{
	static const char *const names[] = { "UTC", "GMT", "Z" };
	const char *rest = NULL;

	for (size_t i = 0; !rest && i < COUNT_OF(names); i++)
		rest = after_word(text, names[i]);

	const char *after_offset = read_format(rest ?: text, "%z", &reading->fields);
	if (after_offset)
		rest = after_offset;
	if (!rest)
		return text;

	reading->is_zoned = true;
	return rest;
}

static const char *skip_weekday(const char *text)
{
	const char *rest = strptime(text, "%a", &(struct tm){ 0 });

	return rest ? skip_spaces(rest + (*rest == ',')) : text;
}

/* "Mar 14 09:30:15 CET 2026" as date prints it, or "Mar 14 09:30:15 2026 +0100" as git does. */
static const char *read_with_year_last(const char *text, struct reading *reading)
{
	struct reading read = *reading;
	const char *rest = read_format(text, "%b %d %H:%M:%S", &read.fields);
	if (!rest)
		return NULL;

	rest = skip_spaces(rest);
	const char *after_name = after_word(rest, tzname[0]) ?: after_word(rest, tzname[1]);
	rest = after_name ? after_name : read_zone(rest, &read);
	rest = read_format(rest, " %Y", &read.fields);
	if (rest) {
		*reading = read;
		reading->precision_ms = SECOND_MS;
	}
	return rest;
}

static const char *read_date_and_time(const char *text, struct reading *reading)
{
	const char *date = skip_weekday(text);
	const char *rest = read_with_year_last(date, reading);
	if (rest)
		return rest;

	rest = read_date(date, &reading->fields);
	return rest ? read_time_after_date(rest, reading) : read_time(text, reading);
}

static bool is_real_day(struct tm fields)
{
	const int day = fields.tm_mday;

	fields.tm_sec = 0; /* a leap second would carry */
	timegm(&fields);
	return fields.tm_mday == day;
}

static bool read_calendar(const char *text, time_t now, struct reading *ret_reading)
{
	struct tm today;

	tzset();
	localtime_r(&now, &today);
	*ret_reading = (struct reading){
		.fields = { .tm_year = today.tm_year,
			    .tm_mon = today.tm_mon,
			    .tm_mday = today.tm_mday },
		.precision_ms = DAY_MS,
	};

	const char *rest = read_date_and_time(text, ret_reading);

	return rest && !*skip_spaces(read_zone(skip_spaces(rest), ret_reading)) &&
	       is_real_day(ret_reading->fields);
}

/* Returns how often local clocks showed FIELDS: around a change of the clocks, never or twice. */
static int find_local_time(struct tm fields, time_t *ret_time)
{
	const time_t wall = timegm(&fields);
	int count = 0;

	/* The offsets of the day before and the day after are the only candidates. */
	for (int side = -1; side <= 1; side += 2) {
		const time_t nearby = wall + side * (DAY_MS / SECOND_MS);
		struct tm local;

		const long offset = localtime_r(&nearby, &local)->tm_gmtoff;
		const time_t candidate = wall - offset;
		if (localtime_r(&candidate, &local)->tm_gmtoff != offset ||
		    (count > 0 && candidate == *ret_time))
			continue;
		*ret_time = candidate;
		count++;
	}
	return count;
}

/* A local day need not have 24 hours. */
static int64_t local_midnight_ms(struct tm fields, int days_later)
{
	fields.tm_mday += days_later;
	fields.tm_isdst = -1;
	return mktime(&fields) * SECOND_MS;
}

static int resolve(const char *text, struct reading *reading, struct period *ret_period,
		   struct error *error)
{
	time_t start = 0;

	if (reading->is_zoned) {
		const long offset = reading->fields.tm_gmtoff;

		start = timegm(&reading->fields) - offset;
	} else if (reading->precision_ms == DAY_MS) {
		ret_period->first_ms = local_midnight_ms(reading->fields, 0);
		ret_period->last_ms = local_midnight_ms(reading->fields, 1) - 1;
		return 0;
	} else {
		const int count = find_local_time(reading->fields, &start);

		if (count != 1)
			return error_set(error, -EINVAL,
					 "\"%s\" %s when the clocks changed; add a zone, such as Z "
					 "or +01:00",
					 text, count ? "came twice" : "was skipped");
	}
	ret_period->first_ms = start * SECOND_MS + reading->fraction_ms;
	ret_period->last_ms = ret_period->first_ms + reading->precision_ms - 1;
	return 0;
}

static const char *describe_problem(const char *text)
{
	const size_t digits = strspn(text, TEXT_DIGITS);

	if (digits > 0 && !*skip_spaces(text + digits))
		return "has no unit";
	if (digits > 0 && digits <= 2 && strchr("/.-", text[digits]) &&
	    strchr(text + digits + 1, text[digits]))
		return "could have its day or its month first";
	if (digits > 0 && text_equal(text + digits, "M"))
		return "could be minutes or months";
	return "is not a date, time or duration";
}

int period_parse(const char *text, int64_t now_ms, struct period *ret_period, struct error *error)
{
	struct reading reading;
	double duration_ms;

	text = skip_spaces(text);
	if (read_time_ago(text, &duration_ms)) {
		ret_period->first_ms = now_ms - (int64_t)MIN(duration_ms, (double)now_ms);
		ret_period->last_ms = ret_period->first_ms;
		return 0;
	}
	if (read_calendar(text, now_ms / SECOND_MS, &reading))
		return resolve(text, &reading, ret_period, error);

	return error_set(
		error, -EINVAL,
		"\"%s\" %s; write it like 2026-03-14, 2026-03-14T09:30, 09:30, 10m, 2h or 3d", text,
		describe_problem(text));
}
