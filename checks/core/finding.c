/* Lists of findings, and applying their fixes to the bytes that they were found in. */
#include "checks/core/finding.h"

#include <string.h>

#include "shared/base/array.h"
#include "shared/base/tree.h"
#include "shared/fs/path_map.h"
#include "shared/text/text.h"

static void finding_release(struct finding *finding)
{
	free(finding->rule);
	free(finding->message);
	free(finding->suggestion);
	free(finding->replacement);
}

/* Replaces TEXT with a copy of its own. */
static bool duplicate_text(char **text)
{
	return !*text || (*text = strdup(*text));
}

int findings_add(struct findings *findings, const struct finding *finding)
{
	if (!ARRAY_MAKE_ROOM(findings->items, findings->count))
		return -ENOMEM;

	struct finding copy = *finding;
	char **const texts[] = { &copy.rule, &copy.message, &copy.suggestion, &copy.replacement };
	bool is_whole = true;

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		is_whole &= duplicate_text(texts[i]);
	if (!is_whole) {
		finding_release(&copy);
		return -ENOMEM;
	}
	findings->items[findings->count++] = copy;
	return 0;
}

int findings_extend(struct findings *findings, const struct findings *more)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < more->count; i++)
		r = findings_add(findings, &more->items[i]);
	return r;
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left;
	const struct finding *b = right;

	return TREE_COMPARE(a->severity, b->severity)
		?: TREE_COMPARE(a->start.line, b->start.line)
		?: TREE_COMPARE(a->start.column, b->start.column)
		?: strcmp(a->rule, b->rule)
		?: strcmp(a->message, b->message);
}

void findings_sort(struct findings *findings)
{
	if (findings->count > 0)
		qsort(findings->items, findings->count, sizeof(*findings->items), compare_findings);
}

void findings_cut(struct findings *findings, size_t limit)
{
	size_t seen[SEVERITY_COUNT] = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < findings->count; i++) {
		if (seen[findings->items[i].severity]++ < limit)
			findings->items[kept++] = findings->items[i];
		else
			finding_release(&findings->items[i]);
	}
	findings->count = kept;
}

bool finding_add_to_json(cJSON *object, const struct finding *finding, bool with_suggestion)
{
	return cJSON_AddNumberToObject(object, "line", finding->start.line) &&
	       cJSON_AddNumberToObject(object, "column", finding->start.column) &&
	       cJSON_AddStringToObject(object, "severity", severity_names[finding->severity]) &&
	       cJSON_AddStringToObject(object, "rule", finding->rule) &&
	       cJSON_AddStringToObject(object, "message", finding->message) &&
	       (!with_suggestion || !finding->suggestion ||
		cJSON_AddStringToObject(object, "suggestion", finding->suggestion)) &&
	       cJSON_AddBoolToObject(object, "autoFixable", finding->replacement != NULL);
}

struct statistics findings_count(const struct findings *findings)
{
	struct statistics statistics = { .total = findings->count };
	auto_path_map struct path_map rules = { 0 };

	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->items[i];

		statistics.of_severity[finding->severity]++;
		statistics.fixable += finding->replacement != NULL;
		path_map_put(&rules, finding->rule, sizeof(struct path_key));
	}
	statistics.unique_rules = rules.count;
	return statistics;
}

void findings_clear(struct findings *findings)
{
	findings_cut(findings, 0);
	free(findings->items);
	*findings = (struct findings){ 0 };
}

/* Goes through the decoded bytes, whose line ends are as saved, in step with the file's text. */
struct splicer {
	const char *at;
	uint32_t offset; /* of that place in the text */
	FILE *output;
};

static void splicer_advance(struct splicer *splicer, uint32_t offset, bool copies)
{
	const char *start = splicer->at;

	for (; splicer->offset < offset; splicer->offset++)
		splicer->at += splicer->at[0] == '\r' && splicer->at[1] == '\n' ? 2 : 1;
	if (copies)
		fwrite(start, 1, splicer->at - start, splicer->output);
}

/* A line end in TEXT is written like the next one in the file. */
static void splicer_insert(struct splicer *splicer, const char *text)
{
	for (; *text; text++) {
		const char *end = *text == '\n' ? strpbrk(splicer->at, "\r\n") : NULL;

		if (end)
			fwrite(end, 1, strncmp(end, "\r\n", 2) == 0 ? 2 : 1, splicer->output);
		else
			fputc(*text, splicer->output);
	}
}

static int compare_starts(const void *left, const void *right)
{
	const struct span a = ((const struct finding *)left)->replaced;
	const struct span b = ((const struct finding *)right)->replaced;

	return TREE_COMPARE(a.start, b.start) ?: TREE_COMPARE(b.end, a.end);
}

static int splice_all(const struct source_file *file, const char *decoded,
		      const struct findings *findings, struct bytes *ret_text)
{
	auto_free struct finding *sorted = calloc(findings->count + 1, sizeof(*sorted));
	struct splicer splicer = { .at = decoded };
	size_t count = 0;
	int applied = 0;

	if (!sorted || !(splicer.output = open_memstream(&ret_text->data, &ret_text->length)))
		return -ENOMEM;
	for (size_t i = 0; i < findings->count; i++) {
		if (findings->items[i].replacement)
			sorted[count++] = findings->items[i];
	}
	qsort(sorted, count, sizeof(*sorted), compare_starts);

	for (const struct finding *finding = sorted; finding < sorted + count; finding++) {
		if (finding->replaced.start < splicer.offset)
			continue;
		splicer_advance(&splicer, finding->replaced.start, true);
		splicer_insert(&splicer, finding->replacement);
		splicer_advance(&splicer, finding->replaced.end, false);
		applied++;
	}
	splicer_advance(&splicer, file->length, true);
	return fclose(splicer.output) == 0 ? applied : -ENOMEM;
}

/* TEXT as FILE was saved, with its BOM. */
static int encode_as_saved(const struct source_file *file, struct bytes text,
			   struct bytes *ret_saved, struct error *error)
{
	const size_t bom = file->encoding.bom_length;
	auto_bytes struct bytes body = { 0 };

	const int r = encoding_encode(&file->encoding, text.data, text.length, &body, error);
	if (r < 0)
		return r;

	*ret_saved = (struct bytes){ malloc(bom + body.length + 1), bom + body.length };
	if (!ret_saved->data)
		return error_wrap(error, -ENOMEM, "cannot hold the text");
	memcpy(mempcpy(ret_saved->data, file->saved, bom), body.data, body.length + 1);
	return 0;
}

int fix_apply(const struct source_file *file, const struct findings *findings,
	      struct bytes *ret_saved, struct error *error)
{
	auto_bytes struct bytes decoded = { 0 };
	auto_bytes struct bytes unchanged = { 0 };
	auto_bytes struct bytes fixed = { 0 };

	int r = encoding_decode(&file->encoding, file->saved, file->saved_length, &decoded, error);
	if (r < 0)
		return r;
	r = encode_as_saved(file, decoded, &unchanged, error);
	if (r < 0)
		return r;
	/* Some character sets have two codes for a character. */
	if (unchanged.length != file->saved_length ||
	    memcmp(unchanged.data, file->saved, unchanged.length) != 0)
		return error_set(error, -EBADMSG,
				 "its %s would not be written back as it is; save it as UTF-8",
				 file->encoding.charset);

	const int applied = splice_all(file, decoded.data, findings, &fixed);
	if (applied < 0)
		return error_wrap(error, applied, "cannot hold the text");

	r = encode_as_saved(file, fixed, ret_saved, error);
	return r < 0 ? r : applied;
}
