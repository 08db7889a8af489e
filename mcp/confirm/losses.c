#include "mcp/confirm/losses.h"

#include <inttypes.h>

#include "shared/fs/path.h"
#include "shared/text/text.h"

static const char *const verbs[] = {
	[LOSS_DELETE] = "delete",
	[LOSS_OVERWRITE] = "overwrite",
};

static struct loss *named_above(struct losses *losses, const char *path)
{
	for (size_t i = 0; i < losses->named_count; i++) {
		const char *rest = path_below(path, losses->named[i].path);

		if (rest && *rest)
			return &losses->named[i];
	}
	return NULL;
}

static int name(struct losses *losses, enum loss_kind kind, const char *path)
{
	struct loss *folder = named_above(losses, path);

	if (folder) {
		folder->within++;
	} else if (losses->named_count == LOSSES_MAX_NAMED) {
		losses->unnamed_count++;
	} else {
		char *copy = strdup(path);
		if (!copy)
			return -ENOMEM;
		losses->named[losses->named_count++] = (struct loss){ .kind = kind, .path = copy };
	}
	return 0;
}

void losses_add(struct losses *losses, enum loss_kind kind, const char *path, int64_t bytes)
{
	losses->counts[kind]++;
	if (__builtin_add_overflow(losses->bytes, bytes, &losses->bytes))
		losses->bytes = INT64_MAX;
	if (losses->failure == 0)
		losses->failure = fingerprint_add(&losses->fingerprint, kind, path, strlen(path))
					  ?: name(losses, kind, path);
}

void losses_clear(struct losses *losses)
{
	for (size_t i = 0; i < losses->named_count; i++)
		free(losses->named[i].path);
	*losses = (struct losses){ 0 };
}

static void print_totals(FILE *stream, const struct losses *losses)
{
	const char *joint = "";

	for (enum loss_kind kind = 0; kind < LOSS_KIND_COUNT; kind++) {
		const int64_t count = losses->counts[kind];

		if (count == 0)
			continue;
		fprintf(stream, "%s%s %" PRId64 " path%s", joint, verbs[kind], count,
			count == 1 ? "" : "s");
		joint = " and ";
	}
	fprintf(stream, " (%" PRId64 " bytes):", losses->bytes);
}

static void print_loss(FILE *stream, const struct loss *loss)
{
	char path[TEXT_ESCAPED_SIZE(PATH_MAX)];

	fprintf(stream, "\n%s %s", verbs[loss->kind],
		text_escape(path_or_dot(loss->path), path, sizeof(path)));
	if (loss->within > 0)
		fprintf(stream, " (and %" PRId64 " within)", loss->within);
}

char *losses_describe(const struct losses *losses)
{
	auto_free char *text = NULL;
	size_t length;

	FILE *stream = open_memstream(&text, &length);
	if (!stream)
		return NULL;

	print_totals(stream, losses);
	for (size_t i = 0; i < losses->named_count; i++)
		print_loss(stream, &losses->named[i]);
	if (losses->unnamed_count > 0)
		fprintf(stream, "\nand %" PRId64 " more", losses->unnamed_count);

	const bool damaged = ferror(stream);
	return fclose(stream) != 0 || damaged ? NULL : take_ptr(&text);
}
