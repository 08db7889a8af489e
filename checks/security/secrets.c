/* What secrets look like, how to tell one from a placeholder, and the search itself. */
#include "checks/security/secrets.h"

#include <assert.h>
#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stddef.h>
#include <string.h>

#include "shared/base/array.h"
#include "shared/base/macros.h"
#include "shared/base/tree.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/*
 * Every repeat in a pattern is bounded, and possessive or short, so the work at each byte has a
 * bound whatever the text is.
 */

#define ALNUM "[A-Za-z0-9]"
#define BASE64 "[A-Za-z0-9+/]"
#define BASE64URL "[\\w-]"
#define HEX "[0-9a-f]"

/* A word of its own, though it may follow the \n of a string, or the %3D of a URL. */
#define TOKEN(prefix, secret) \
	"(?:(?<![A-Za-z0-9+])|(?<=\\\\[nt]|%[0-9][0-9A-F]))" prefix "(" secret ")(?![A-Za-z0-9+])"

/* A key's lines may each be a string in source code, and an encrypted key has two headers. */
#define PEM_FILLER "[\\s\"'`+,#*>]{0,200}+"
#define PEM_GAP "(?:" PEM_FILLER "\\\\[rn]?){0,4}+" PEM_FILLER
#define PEM_HEADERS "(?:[A-Z][\\w-]{1,20}+: [^\\r\\n\\\\]{1,100}+" PEM_GAP "){0,3}+"
#define PEM_BODY BASE64 "{40}[\\w\\s+/=\"'`,#*>\\\\]{0,16000}+"

#define KEY_NAME "(?i:(?:api|access|secret|private|auth|signing|encryption)[_-]?key|secret|token)"
#define PASSWORD_NAME "(?i:pass(?:word|wd|phrase)|_pass|_pwd)"

/* The = may come after a type, and there are :=, => and == as well. */
#define BLANKS "[ \\t]{0,40}+"
#define IS "(?:\\\\?[\"']\\]?)?" BLANKS "(?:(?::[ \\w\\[\\]|&]{1,30}+)?=[=>]?=?|:=?)" BLANKS
#define QUOTED(value) "[bru]?\\\\?[\"'`](" value ")\\\\?[\"'`]"
#define BARE(value) "(" value ")(?=" BLANKS "(?:[#\\r\\n]|\\\\\\r?\\n|\\z))"
#define KEY_VALUE "[\\w+/=.~!@#$%^&*()-]{16,512}+"
#define PASSWORD_VALUE "[^\\s\"'`\\\\]{6,128}+"

#define PEM_START "-----BEGIN [A-Z ]{0,12}PRIVATE KEY(?: BLOCK)?-----"
#define URL_PASSWORD \
	"://[\\w.%+-]{0,64}+:([^\\s\"'`\\\\/@]{6,128}+)@(?!(?:[\\w-]{1,63}+\\.)?example\\.)\\w"

/* clang-format off */
#define PROVIDED(name, pattern) { name, pattern, EVIDENCE_FORMAT, false }

/* Ends with a row without a name. Of two that match in one place, the first counts. */
static const struct secret_format secret_formats[] = {
	PROVIDED("a private key", PEM_START PEM_GAP PEM_HEADERS "(" PEM_BODY ")"),
	PROVIDED("an age identity", TOKEN("AGE-SECRET-KEY-1", "[A-Z0-9]{58}")),
	PROVIDED("an Anthropic API key", TOKEN("sk-ant-[a-z]{3,5}\\d\\d-", BASE64URL "{32,200}+")),
	PROVIDED("an AWS access key", TOKEN("A[KS]IA", "[A-Z0-9]{16}")),
	PROVIDED("an Azure storage key", "AccountKey=(" BASE64 "{86}==)"),
	PROVIDED("a DigitalOcean token", TOKEN("do[opr]_v1_", HEX "{64}")),
	PROVIDED("a Docker Hub token", TOKEN("dckr_[op]at_", BASE64URL "{27,64}+")),
	PROVIDED("a GitHub token", TOKEN("gh[oprsu]_", ALNUM "{36,251}+")),
	PROVIDED("a GitHub token", TOKEN("github_pat_", "\\w{82,244}+")),
	PROVIDED("a GitLab token", TOKEN("gl(?:pat|ptt|dt|rt)-", BASE64URL "{20,300}+")),
	PROVIDED("a Google API key", TOKEN("AIza", BASE64URL "{35}")),
	PROVIDED("a Google client secret", TOKEN("GOCSPX-", BASE64URL "{28}")),
	PROVIDED("a Hugging Face token", TOKEN("hf_", ALNUM "{34,40}+")),
	PROVIDED("an npm token", TOKEN("npm_", ALNUM "{36}")),
	PROVIDED("an OpenAI API key", TOKEN("sk-(?:proj|svcacct|admin)-", BASE64URL "{32,300}+")),
	PROVIDED("an OpenAI API key", TOKEN("sk-", ALNUM "{48}")),
	PROVIDED("a PyPI token", TOKEN("pypi-AgE", BASE64URL "{50,1000}+")),
	PROVIDED("a SendGrid API key", TOKEN("SG\\.", BASE64URL "{22}\\." BASE64URL "{43}")),
	PROVIDED("a Shopify token", TOKEN("shp(?:at|ca|pa|ss)_", HEX "{32}")),
	PROVIDED("a Slack token",
		 TOKEN("x(?:ox[abeprs]|app)-", "\\d{1,15}+-[A-Za-z0-9-]{20,250}+")),
	PROVIDED("a Slack webhook",
		 "hooks\\.slack\\.com/services/T\\w{8,12}+/B\\w{8,12}+/(" ALNUM "{24})"),
	PROVIDED("a Stripe key", TOKEN("[rs]k_live_", ALNUM "{24,247}+")),
	PROVIDED("a Stripe webhook secret", TOKEN("whsec_", ALNUM "{32,64}+")),
	PROVIDED("a Vault token", TOKEN("hv[bs]\\.", BASE64URL "{24,500}+")),
	/* But for the sample that most tutorials show, whose subject is 1234567890. */
	PROVIDED("a signed JSON Web Token",
		 "(?<![\\w-])eyJ" BASE64URL "{10,500}+\\.(?!eyJzdWIiOiIxMjM0NTY3ODkwI)"
		 "(eyJ" BASE64URL "{10,4000}+\\." BASE64URL "{40,1400}+)"),

	{ "a password in a URL", URL_PASSWORD, EVIDENCE_PASSWORD, false },
	{ "a bearer token", "Bearer ([\\w+/=.~-]{20,512}+)", EVIDENCE_KEY, false },
	{ "a key or token", KEY_NAME IS QUOTED(KEY_VALUE), EVIDENCE_KEY, false },
	{ "a key or token", KEY_NAME IS BARE(KEY_VALUE), EVIDENCE_KEY, true },
	{ "a password", PASSWORD_NAME IS QUOTED(PASSWORD_VALUE), EVIDENCE_PASSWORD, false },
	{ "a password", PASSWORD_NAME IS BARE(PASSWORD_VALUE), EVIDENCE_PASSWORD, true },
	{ 0 },
};
/* clang-format on */

/* Tells a secret from what stands in for one: a placeholder, a template, a name or a label. */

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

static bool contains_any(const char *value, const char *const *words)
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
		return !value[1 + strspn(value + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_" TEXT_DIGITS)] ||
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
	const size_t digits = strspn(major, TEXT_DIGITS);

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
	return changes * (strpbrk(value, TEXT_DIGITS) ? 7 : 5) >= strlen(value);
}

/* Letters alone are a label, a translation or the name of a field, far more often than not. */
static bool is_wording(const char *value)
{
	return !strpbrk(value, TEXT_DIGITS "!@#$%^&+");
}

static bool secret_is_plausible(const char *value, size_t length, enum secret_evidence evidence)
{
	char sample[SAMPLE_BYTES + 1];

	*(char *)mempcpy(sample, value, MIN(length, SAMPLE_BYTES)) = '\0';
	if (!*sample || contains_any(sample, placeholders))
		return false;
	if (evidence == EVIDENCE_FORMAT)
		return entropy_of(sample) >= MIN_KEY_ENTROPY;

	if (contains_any(sample, weak_placeholders) || is_reference(sample) || is_version(sample))
		return false;
	if (evidence == EVIDENCE_KEY)
		return entropy_of(sample) >= MIN_KEY_ENTROPY && looks_random(sample);
	return entropy_of(sample) >= MIN_PASSWORD_ENTROPY &&
	       (!is_wording(sample) || (length >= 12 && looks_random(sample)));
}

DEFINE_SCOPED(pcre2_match_data, pcre2_match_data_free)

static pthread_once_t compiled_once = PTHREAD_ONCE_INIT;
static pcre2_code *compiled[COUNT_OF(secret_formats)];

static void compile_formats(void)
{
	for (size_t i = 0; secret_formats[i].name; i++) {
		PCRE2_SIZE offset;
		int code;

		compiled[i] = pcre2_compile((PCRE2_SPTR)secret_formats[i].pattern,
					    PCRE2_ZERO_TERMINATED, 0, &code, &offset, NULL);
		/* Where a system forbids this, matching is only slower. */
		pcre2_jit_compile(compiled[i], PCRE2_JIT_COMPLETE);
	}
}

static bool holds_settings(const char *path)
{
	static const char *const names[] = {
		"*.env",  ".env*",	  "*.yaml", "*.yml",  "*.ini", "*.cfg",	      "*.cnf",
		"*.conf", "*.properties", "*.sh",   "*.bash", ".*rc",  "Dockerfile*", "credentials",
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (fnmatch(names[i], path_name(path), FNM_CASEFOLD) == 0)
			return true;
	return false;
}

static int add_secret(struct secrets *secrets, struct secret secret)
{
	if (!ARRAY_MAKE_ROOM(secrets->items, secrets->count))
		return -ENOMEM;
	secrets->items[secrets->count++] = secret;
	return 0;
}

static int find_format(size_t index, const char *text, size_t size, pcre2_match_data *match,
		       struct secrets *secrets)
{
	const struct secret_format *format = &secret_formats[index];
	const PCRE2_SIZE *found = pcre2_get_ovector_pointer(match);

	if (!compiled[index])
		return -ENOMEM;

	for (size_t from = 0;; from = found[1]) {
		int r = pcre2_match(compiled[index], (PCRE2_SPTR)text, size, from, 0, match, NULL);
		if (r < 0)
			return r == PCRE2_ERROR_NOMATCH ? 0 : -ENOMEM;
		if (!secret_is_plausible(text + found[2], found[3] - found[2], format->evidence))
			continue;

		r = add_secret(secrets, (struct secret){ found[2], found[3], found[0], format });
		if (r < 0)
			return r;
	}
}

static int compare_secrets(const void *left, const void *right)
{
	const struct secret *a = left;
	const struct secret *b = right;

	return TREE_COMPARE(a->start, b->start);
}

/* Overlapping matches are one secret, which takes the name of the most telling. */
static void merge_overlaps(struct secrets *secrets)
{
	struct secret *kept = secrets->items;

	qsort(secrets->items, secrets->count, sizeof(*kept), compare_secrets);
	for (const struct secret *next = kept + 1; next < secrets->items + secrets->count; next++) {
		if (next->start >= kept->end) {
			*++kept = *next;
			continue;
		}
		kept->end = MAX(kept->end, next->end);
		kept->format = MIN(kept->format, next->format);
	}
	secrets->count = (size_t)(kept - secrets->items) + 1;
}

int secrets_find(const char *path, const char *text, size_t size, struct secrets *ret_secrets)
{
	scoped(pcre2_match_data_free_scoped) pcre2_match_data *match =
		pcre2_match_data_create(2, NULL);
	const bool is_settings = holds_settings(path);
	int r = match ? 0 : -ENOMEM;

	*ret_secrets = (struct secrets){ .text = text };
	pthread_once(&compiled_once, compile_formats);
	for (size_t i = 0; r == 0 && secret_formats[i].name; i++)
		if (is_settings || !secret_formats[i].is_for_settings)
			r = find_format(i, text, size, match, ret_secrets);
	if (ret_secrets->count > 1)
		merge_overlaps(ret_secrets);
	return r;
}

void secrets_release(struct secrets *secrets)
{
	free(secrets->items);
}
