#include "checks/security/secrets/plausible.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "shared/base/macros.h"
#include "shared/text/text.h"

/* The start of a value says enough, and a long random one would spell a word sooner or later. */
#define SAMPLE_BYTES 64

/* In bits a character. Sixteen random hexadecimal digits have about 3.2. */
#define MIN_KEY_ENTROPY 2.7
#define MIN_PASSWORD_ENTROPY 2.0

/* Long enough not to come up in a random key. */
static const char *const placeholders[] = {
	"example", "placeholder", "redacted", "changeme", "change_me", "change-me",
	"replace", "sample",	  "dummy",    "xxxxxx",	  "your_",     "your-",
	"_here",   "-here",	  "00000000", NULL,
};

/* Only where the value has no provider's format to speak for it. */
static const char *const weak_placeholders[] = {
	"your", "fake", "mock", "test", "todo", "foobar", "xxxx", "****", "...", "\xe2\x80\xa2",
	"${",	"{{",	"$(",	"#{",	"%(",	"%s",	  "{}",	  "://",  NULL,
};

static bool mentions(const char *value, const char *const *words)
{
	for (; *words; words++)
		if (strcasestr(value, *words))
			return true;
	return false;
}

static double entropy_of(const char *value)
{
	const double length = (double)strlen(value);
	unsigned char counts[256] = { 0 };
	double bits = 0;

	for (const char *at = value; *at; at++)
		counts[(unsigned char)*at]++;
	for (const char *at = value; *at; at++)
		bits -= log2(counts[(unsigned char)*at] / length);
	return bits / length;
}

/* $NAME, %NAME%, <name>, {name}, [name], a path, an option, or a YAML tag or alias. */
static bool is_reference(const char *value)
{
	const char last = value[strlen(value) - 1];

	if (*value == '$' || *value == '*' || *value == '!')
		return !value[1 + strspn(value + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")] ||
		       !value[1 + strspn(value + 1, "abcdefghijklmnopqrstuvwxyz_")];
	if ((strchr("<[(%@", *value) && strchr(">])%@", last)) ||
	    (*value == '{' && strchr(value, '}')))
		return true;
	return text_after(value, "./") || text_after(value, "~/") || text_after(value, "--");
}

/* What follows the name of a package, which may well end in "password". */
static bool is_version(const char *value)
{
	const char *major = value + strspn(value, "^~<>=v");
	const size_t digits = strspn(major, "0123456789");

	return digits > 0 && major[digits] == '.' && isdigit((unsigned char)major[digits + 1]);
}

enum letter_kind {
	KIND_OTHER,
	KIND_DIGIT,
	KIND_LOWER,
	KIND_UPPER
};

static enum letter_kind kind_of(unsigned char byte)
{
	if (isdigit(byte))
		return KIND_DIGIT;
	if (isupper(byte))
		return KIND_UPPER;
	return islower(byte) ? KIND_LOWER : KIND_OTHER;
}

/*
 * Random text changes between digits, small letters and capitals every other character or so. A
 * name or a phrase does that only between its words, whose first capital does not count.
 */
static bool looks_random(const char *value)
{
	size_t changes = 0;

	for (const char *at = value; at[1]; at++) {
		const enum letter_kind kind = kind_of((unsigned char)at[0]);
		const enum letter_kind next = kind_of((unsigned char)at[1]);

		changes += kind != next && kind != KIND_OTHER && next != KIND_OTHER &&
			   !(kind == KIND_UPPER && next == KIND_LOWER);
	}
	return changes * (strpbrk(value, "0123456789") ? 7 : 5) >= strlen(value);
}

/* Letters alone are a label, a translation or the name of a field, far more often than not. */
static bool is_wording(const char *value)
{
	return !strpbrk(value, "0123456789!@#$%^&+");
}

bool secret_is_plausible(const char *value, size_t length, enum secret_evidence evidence)
{
	char sample[SAMPLE_BYTES + 1];

	*(char *)mempcpy(sample, value, MIN(length, SAMPLE_BYTES)) = '\0';
	if (!*sample || mentions(sample, placeholders))
		return false;
	if (evidence == EVIDENCE_FORMAT)
		return entropy_of(sample) >= MIN_KEY_ENTROPY;

	if (mentions(sample, weak_placeholders) || is_reference(sample) || is_version(sample))
		return false;
	if (evidence == EVIDENCE_KEY)
		return entropy_of(sample) >= MIN_KEY_ENTROPY && looks_random(sample);
	return entropy_of(sample) >= MIN_PASSWORD_ENTROPY &&
	       (!is_wording(sample) || (length >= 12 && looks_random(sample)));
}
