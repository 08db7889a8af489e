#include <criterion/criterion.h>

#include "shared/base/macros.h"
#include "shared/text/duration.h"

/* In seconds, or -1 unless the whole text is a duration. */
static double seconds_in(const char *text, bool is_strict)
{
	double ns;
	const char *rest = duration_read(text, is_strict, &ns);

	return rest && !*rest ? ns / 1e9 : -1;
}

Test(duration, strictness_refuses_only_what_could_be_a_date)
{
	static const struct {
		const char *text;
		double seconds;
		double strict_seconds;
	} cases[] = {
		{ "250ms", 0.25, 0.25 },    { " 1 hour 30 MINS\n", 5400, 5400 },
		{ "2w", 1209600, 1209600 }, { ".5d", 43200, 43200 },
		{ "90", 90, -1 },	    { "3M", 180, -1 },
		{ "1h3M", 3780, -1 },	    { "1h30", -1, -1 },
		{ "1 30s", -1, -1 },	    { "1.2.3s", -1, -1 },
		{ "1e3s", -1, -1 },	    { "-1s", -1, -1 },
		{ "1 month", -1, -1 },	    { "", -1, -1 },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const char *text = cases[i].text;

		cr_expect_eq(seconds_in(text, false), cases[i].seconds, "%s", text);
		cr_expect_eq(seconds_in(text, true), cases[i].strict_seconds, "%s", text);
	}
}
