#include "launcher/manifest/manifest.h"

#include "launcher/failure.h"
#include "launcher/manifest/reader.h"
#include "shared/text/text.h"

static struct manifest *manifest_new(void)
{
	struct manifest *manifest = calloc(1, sizeof(*manifest));

	if (manifest)
		manifest->score = -1;
	return manifest;
}

static void read_document(struct reader *reader)
{
	const struct package *package = reader->package;
	cJSON **document = &reader->manifest->document;
	struct error cause;

	if (json_parse(package->manifest_text, package->manifest_length, document, &cause) < 0)
		reader_complain(reader, "%s", cause.message);
	else if (!cJSON_IsObject(*document))
		reader_complain(reader, "it must be a JSON object");
	else if (package->kind == PACKAGE_V1)
		read_v1(reader, *document);
	else
		read_mcpb(reader, *document);
}

int manifest_read(const struct package *package, struct manifest **ret_manifest,
		  struct error *error)
{
	auto_manifest struct manifest *manifest = manifest_new();
	struct reader reader = { package, manifest, error, 0 };

	if (!manifest)
		return error_wrap(error, -ENOMEM, "cannot read the manifest");

	if (package->kind == PACKAGE_NPM)
		read_npm(&reader);
	else
		read_document(&reader);
	if (package->entry)
		read_registry_entry(&reader, package->entry);
	if (reader.result < 0)
		return reader.result;

	*ret_manifest = take_ptr(&manifest);
	return 0;
}

int manifest_of_command(char *const *command, struct manifest **ret_manifest, struct error *error)
{
	auto_manifest struct manifest *manifest = manifest_new();

	if (!manifest)
		return error_wrap(error, -ENOMEM, "cannot read the command");

	for (struct words *words = &manifest->command; *command; command++) {
		if (words->count == MANIFEST_MAX_ITEMS)
			return error_set(error, FAILURE_USAGE, "the command has over %d words",
					 MANIFEST_MAX_ITEMS);
		words->items[words->count++] = (struct word){ .text = *command };
	}
	*ret_manifest = take_ptr(&manifest);
	return 0;
}

const struct input *manifest_find_input(const struct manifest *manifest, const char *key)
{
	for (size_t i = 0; i < manifest->input_count; i++)
		if (text_equal(manifest->inputs[i].key, key))
			return &manifest->inputs[i];
	return NULL;
}

void manifest_free(struct manifest *manifest)
{
	cJSON_Delete(manifest->document);
	free(manifest);
}
