#include <criterion/criterion.h>
#include <stdio.h>
#include <time.h>

#include "audit/period.h"

#define NOW_MS INT64_C(1782900000000) /* 2026-07-01T10:00:00Z */
#define MINUTE INT64_C(60000)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* One hour ahead of UTC, and two from 29 March to 25 October 2026. */
static void live_in_central_europe(void)
{
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
}

TestSuite(period, .init = live_in_central_europe);

static const char *in_utc(int64_t ms)
{
	static char text[48];
	const size_t length = strftime(text, sizeof(text), "%F %T", gmtime(&(time_t){ ms / 1000 }));

	if (ms % 1000)
		snprintf(text + length, sizeof(text) - length, ".%03d", (int)(ms % 1000));
	return text;
}

Test(period, usual_spellings_are_understood)
{
	static const struct {
		const char *text;
		const char *first;
		int64_t length_ms;
	} cases[] = {
		{ "2026-03-14", "2026-03-13 23:00:00", DAY },
		{ " 2026/3/14\r\n", "2026-03-13 23:00:00", DAY },
		{ "20260314", "2026-03-13 23:00:00", DAY },
		{ "14 March 2026", "2026-03-13 23:00:00", DAY },
		{ "mar 14, 2026", "2026-03-13 23:00:00", DAY },
		{ "2026-03-14Z", "2026-03-14 00:00:00", DAY },
		{ "2026-03-29", "2026-03-28 23:00:00", 23 * HOUR },
		{ "2026-03-14T09:30", "2026-03-14 08:30:00", MINUTE },
		{ "2026-07-14 9:30:15", "2026-07-14 07:30:15", 1000 },
		{ "2026-03-14t09:30:15z", "2026-03-14 09:30:15", 1000 },
		{ "2026-03-14T09:30:15.250Z", "2026-03-14 09:30:15.250", 1 },
		{ "2026-03-14 09:30:15,123456789+00:00", "2026-03-14 09:30:15.123", 1 },
		{ "2026-03-14 09:30 UTC", "2026-03-14 09:30:00", MINUTE },
		{ "2026-03-14T09:30+05:30", "2026-03-14 04:00:00", MINUTE },
		{ "2026-03-14 09:30:00 -0800", "2026-03-14 17:30:00", 1000 },
		{ "2026-03-14T09:30-03", "2026-03-14 12:30:00", MINUTE },
		{ "20260314T093015Z", "2026-03-14 09:30:15", 1000 },
		{ "2026-10-25T02:30+01:00", "2026-10-25 01:30:00", MINUTE },
		{ "Sat Mar 14 09:30:15 2026 -0800", "2026-03-14 17:30:15", 1000 },
		{ "Sat Mar 14 09:30:15 UTC 2026", "2026-03-14 09:30:15", 1000 },
		{ "Wed Jul  1 09:30:15 CEST 2026", "2026-07-01 07:30:15", 1000 },
		{ "Sat, 14 Mar 2026 09:30:15 +0000", "2026-03-14 09:30:15", 1000 },
		{ "Saturday, March 14, 2026", "2026-03-13 23:00:00", DAY },
		{ "09:30", "2026-07-01 07:30:00", MINUTE },
		{ "2:30 PM", "2026-07-01 12:30:00", MINUTE },
		{ "9am", "2026-07-01 07:00:00", HOUR },
		{ "Today", "2026-06-30 22:00:00", DAY },
		{ "yesterday 18:00", "2026-06-30 16:00:00", MINUTE },
		{ "now", "2026-07-01 10:00:00", 1 },
		{ "10m", "2026-07-01 09:50:00", 1 },
		{ "-2H", "2026-07-01 08:00:00", 1 },
		{ "1h30m", "2026-07-01 08:30:00", 1 },
		{ "1.5 days ago", "2026-06-29 22:00:00", 1 },
		{ "99999999999999999999999w", "1970-01-01 00:00:00", 1 },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const char *text = cases[i].text;
		struct error error = { "" };
		struct period period;
		const int r = period_parse(text, NOW_MS, &period, &error);

		cr_assert_eq(r, 0, "%s", error.message);
		cr_expect_str_eq(in_utc(period.first_ms), cases[i].first, "%s gave %s", text,
				 in_utc(period.first_ms));
		cr_expect_eq(period.last_ms - period.first_ms + 1, cases[i].length_ms, "%s", text);
	}
}

Test(period, a_doubtful_spelling_is_refused_with_its_cause)
{
	static const struct {
		const char *text;
		const char *cause;
	} cases[] = {
		{ "01/02/2026", "day or its month" },
		{ "01-02-03", "day or its month" },
		{ "10", "no unit" },
		{ "3M", "minutes or months" },
		{ "2026-10-25 02:30", "came twice" },
		{ "2026-03-29 02:30", "was skipped" },
		{ "2026-02-30", "not a date" },
		{ "2026-03-14 25:00", "not a date" },
		{ "2026-03-14 09:30 CST", "not a date" },
		{ "Sat Mar 14 09:30:15 CST 2026", "not a date" },
		{ "Monday 09:30", "not a date" },
		{ "2026-03-14T", "not a date" },
		{ "2026-03-145", "not a date" },
		{ "0x10m", "not a date" },
		{ "10 months", "not a date" },
		{ "", "not a date" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct error error = { "" };
		struct period period;

		cr_expect_eq(period_parse(cases[i].text, NOW_MS, &period, &error), -EINVAL, "%s",
			     cases[i].text);
		cr_expect(strstr(error.message, cases[i].cause), "%s", error.message);
	}
}
