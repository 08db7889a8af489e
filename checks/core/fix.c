#include "checks/core/fix.h"

#include <string.h>

#include "shared/base/tree.h"

/* Goes through the decoded bytes, whose line ends are as saved, in step with the file's text. */
struct splicer {
	const char *at;
	uint32_t offset; /* of that place in the text */
	FILE *output;
};

static void advance(struct splicer *splicer, uint32_t offset, bool copies)
{
	const char *start = splicer->at;

	for (; splicer->offset < offset; splicer->offset++)
		splicer->at += splicer->at[0] == '\r' && splicer->at[1] == '\n' ? 2 : 1;
	if (copies)
		fwrite(start, 1, splicer->at - start, splicer->output);
}

/* A line end in TEXT is written like the next one in the file. */
static void insert(struct splicer *splicer, const char *text)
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
		advance(&splicer, finding->replaced.start, true);
		insert(&splicer, finding->replacement);
		advance(&splicer, finding->replaced.end, false);
		applied++;
	}
	advance(&splicer, file->length, true);
	return fclose(splicer.output) == 0 ? applied : -ENOMEM;
}

/* TEXT as FILE was saved, with its BOM. */
static int save(const struct source_file *file, struct bytes text, struct bytes *ret_saved,
		struct error *error)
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
	r = save(file, decoded, &unchanged, error);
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

	r = save(file, fixed, ret_saved, error);
	return r < 0 ? r : applied;
}
