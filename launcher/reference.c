/* Parsing references and versions. */
#include "launcher/reference.h"

#include <ctype.h>
#include <string.h>

#include "launcher/digest.h"
#include "launcher/failure.h"
#include "shared/config/places.h"
#include "shared/text/text.h"

#define MAX_NAME 200

bool version_is_exact(const char *text)
{
	text += *text == 'v';
	for (int part = 0; part < 3; part++) {
		const size_t digits = strspn(text, TEXT_DIGITS);

		if (!digits || (part < 2 && text[digits] != '.'))
			return false;
		text += digits + (part < 2);
	}
	return !*text || (strchr("-+", *text) && !text[strspn(text, TEXT_ALPHANUMERIC ".+-")]);
}

bool version_is_git_sha(const char *text)
{
	const size_t digits = strspn(text, TEXT_HEX);

	return !text[digits] && digits >= 7 && digits <= 64;
}

static bool names_file(const char *text)
{
	const char *extension = strrchr(text, '.') ?: "";

	return *text == '/' || text_after(text, "./") || text_after(text, "../") ||
	       text_after(text, "~/") || strcasecmp(extension, ".mcpb") == 0 ||
	       strcasecmp(extension, ".dxt") == 0;
}

/* What follows one part of a name, or NULL. A part is safe in a URL's path as it is. */
static const char *skip_part(const char *text)
{
	return isalnum((unsigned char)*text) ? text + strspn(text, TEXT_ALPHANUMERIC "._-") : NULL;
}

static int parse_version(const char *text, struct reference *reference, struct error *error)
{
	struct digest digest;

	if (digest_parse(text, &digest) && reference->kind == REFERENCE_V1)
		text = digest.text;
	else if (strchr(text, ':'))
		return error_set(
			error, FAILURE_USAGE,
			reference->kind == REFERENCE_V1
				? "%.200s is no digest; write sha256: and all 64 digits"
				: "the official registry cannot look up %.200s; give a version",
			text);
	else if (!isalnum((unsigned char)*text) || text[strspn(text, TEXT_ALPHANUMERIC ".+_-")] ||
		 strlen(text) > REFERENCE_MAX_VERSION)
		return error_set(
			error, FAILURE_USAGE,
			"\"%.80s\" is no version; give an exact one such as 1.2.3, or latest",
			text);

	text_copy(reference->version, sizeof(reference->version),
		  strcasecmp(text, REFERENCE_LATEST) == 0 ? REFERENCE_LATEST : text);
	return 0;
}

int reference_parse(const char *text, struct reference *ret_reference, struct error *error)
{
	*ret_reference = (struct reference){ .kind = REFERENCE_FILE };
	if (strstr(text, "://"))
		return error_set(error, FAILURE_USAGE,
				 "a URL is no reference; download the bundle, and name the file");
	if (names_file(text))
		return places_resolve(text, NULL, ret_reference->name, error) ? FAILURE_USAGE : 0;

	const char *slash = skip_part(text);
	const char *end = slash && *slash == '/' ? skip_part(slash + 1) : NULL;

	if (!end || (*end && *end != '@') || end - text > MAX_NAME)
		return error_set(error, FAILURE_USAGE,
				 "\"%.200s\" is no reference; write ORG/NAME@VERSION, "
				 "io.github.OWNER/NAME@VERSION or FILE.mcpb",
				 text);

	memcpy(ret_reference->name, text, (size_t)(end - text));
	ret_reference->kind =
		memchr(text, '.', (size_t)(slash - text)) ? REFERENCE_OFFICIAL : REFERENCE_V1;
	return parse_version(*end ? end + 1 : REFERENCE_LATEST, ret_reference, error);
}

bool reference_is_pinned(const struct reference *reference)
{
	const char *version = reference->version;

	if (reference->kind == REFERENCE_OFFICIAL)
		return !text_equal(version, REFERENCE_LATEST);
	return version_is_exact(version) || version_is_git_sha(version) || strchr(version, ':');
}
