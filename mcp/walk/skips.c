#include "mcp/walk/skips.h"

#include "mcp/workspace.h"
#include "shared/text/text.h"

#define HOW_TO_SEE_THE_REST "Call again on each subdirectory to see the rest."

bool skips_may_skip(int error)
{
	static const int of_one_entry[] = {
		EACCES, EPERM, ENOENT, ENOTDIR, EISDIR,	 ELOOP,	       ENXIO,
		EEXIST, EFBIG, EBUSY,  ESTALE,	ETXTBSY, ENAMETOOLONG,
	};

	for (size_t i = 0; i < COUNT_OF(of_one_entry); i++)
		if (error == -of_one_entry[i])
			return true;
	return false;
}

int skips_add(struct skips *skips, const char *path, const struct denial *reason)
{
	HOLD(&skips->lock);
	size_t at = skips->listed_count;

	skips->count++;
	while (at > 0 && strcmp(path, skips->listed[at - 1]->path) < 0)
		at--;
	if (at == SKIPS_LISTED)
		return 0;

	struct skip *skip = malloc(sizeof(*skip) + strlen(path) + 1);
	if (!skip)
		return -ENOMEM;
	skip->reason = *reason;
	strcpy(skip->path, path);

	if (skips->listed_count == SKIPS_LISTED)
		free(skips->listed[--skips->listed_count]);
	for (size_t i = skips->listed_count++; i > at; i--)
		skips->listed[i] = skips->listed[i - 1];
	skips->listed[at] = skip;
	return 0;
}

int skips_add_error(struct skips *skips, struct call *call, const char *path, int error)
{
	if (!skips_may_skip(error))
		return call_fail_errno(call, error, path);

	const struct denial reason = call_explain(call, error);
	return skips_add(skips, path, &reason);
}

static bool add_row(cJSON *rows, const struct call *call, const struct skip *skip)
{
	char reason[sizeof(skip->reason.reason)];
	cJSON *row = cJSON_CreateObject();

	/* Escaped anew, since it may have been cut inside a character. */
	strcpy(reason, skip->reason.reason);
	return cJSON_AddItemToArray(rows, row) &&
	       cJSON_AddStringToObject(row, "path", workspace_show(call, skip->path).text) &&
	       cJSON_AddStringToObject(row, "code", skip->reason.code) &&
	       json_add_escaped(row, "reason", text_unescape(reason));
}

bool skips_to_json(const struct skips *skips, const struct call *call, cJSON *object)
{
	if (skips->count == 0)
		return true;

	cJSON *rows = cJSON_AddArrayToObject(object, "skipped");
	for (size_t i = 0; i < skips->listed_count; i++)
		if (!rows || !add_row(rows, call, skips->listed[i]))
			return false;
	return cJSON_AddNumberToObject(object, "skippedCount", (double)skips->count) &&
	       (skips->count == skips->listed_count ||
		cJSON_AddStringToObject(object, "skippedNote", HOW_TO_SEE_THE_REST));
}

int skips_to_text(const struct skips *skips, struct call *call, const char *heading)
{
	auto_free char *text = NULL;
	size_t length;

	if (skips->count == 0)
		return 0;

	FILE *out = open_memstream(&text, &length);
	if (!out)
		return -ENOMEM;

	fputs(heading, out);
	for (size_t i = 0; i < skips->listed_count; i++)
		fprintf(out, "\n%s (%s)", workspace_show(call, skips->listed[i]->path).text,
			skips->listed[i]->reason.code);
	if (skips->count > skips->listed_count)
		fprintf(out, "\n[%zu more. " HOW_TO_SEE_THE_REST "]",
			skips->count - skips->listed_count);
	return fclose(out) == 0 && text ? call_add_text(call, text) : -ENOMEM;
}

void skips_release(struct skips *skips)
{
	while (skips->listed_count > 0)
		free(skips->listed[--skips->listed_count]);
}
