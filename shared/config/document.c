#include "shared/config/document.h"

#include "shared/config/spelling.h"
#include "shared/config/value.h"
#include "shared/fs/file.h"
#include "shared/text/text.h"

static int refuse_unknown(const char *key, struct error *error)
{
	struct spelling spelling = { .typed = key };

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++)
		spelling_offer(&spelling, setting->key);
	if (!text_equal(key, DOCUMENT_WRAPPER_KEY))
		spelling_offer(&spelling, DOCUMENT_WRAPPER_KEY);
	return error_set(error, -EINVAL,
			 "unknown key \"%.80s\"; the nearest is \"%s\" (see wardfs help settings)",
			 key, spelling.nearest);
}

static int refuse_twice(const char *key, struct error *error)
{
	return error_set(error, -EINVAL, "\"%s\" appears twice; keep one", key);
}

static int take_member(const cJSON *member, struct document *document, struct error *error)
{
	const struct setting *setting = setting_find(member->string);

	if (!setting)
		return refuse_unknown(member->string, error);
	if (document->values[setting->id])
		return refuse_twice(setting->key, error);

	document->values[setting->id] = member;
	return value_check(setting, member, setting->key, error);
}

static int take_settings(const cJSON *object, struct document *document, struct error *error)
{
	const cJSON *member;

	if (!cJSON_IsObject(object))
		return error_set(error, -EINVAL,
				 "the settings must be an object, such as {\"readOnly\": true}");

	cJSON_ArrayForEach(member, object) {
		if (text_equal(member->string, DOCUMENT_SCHEMA_KEY))
			continue;

		const int r = take_member(member, document, error);
		if (r < 0)
			return r;
	}
	return 0;
}

static int check_alone(const cJSON *wrapped, const cJSON *root, struct error *error)
{
	const cJSON *member;

	cJSON_ArrayForEach(member, root) {
		if (member == wrapped || text_equal(member->string, DOCUMENT_SCHEMA_KEY))
			continue;
		if (text_equal(member->string, DOCUMENT_WRAPPER_KEY))
			return refuse_twice(member->string, error);
		if (!setting_find(member->string))
			return refuse_unknown(member->string, error);
		return error_set(error, -EINVAL, "\"%s\" stands beside \"%s\"; move it inside",
				 member->string, DOCUMENT_WRAPPER_KEY);
	}
	return 0;
}

static int parse(int fd, struct document *document, struct error *error)
{
	auto_free char *text = NULL;

	const ssize_t length = file_read_all(fd, DOCUMENT_MAX_BYTES, &text);
	if (length == -EFBIG)
		return error_set(error, -EFBIG, "larger than %zu MiB; shorten it",
				 DOCUMENT_MAX_BYTES / MIB);
	if (length < 0)
		return error_wrap(error, (int)length, "cannot read it");
	/* A failed command in --config <(...) must not pass for a config that blocks nothing. */
	if (strspn(text, " \t\r\n") == (size_t)length)
		return error_set(error, -EINVAL, "it is empty; write {} for no settings");

	int r = json_parse(text, (size_t)length, &document->root, error);
	if (r < 0)
		return r;

	const cJSON *wrapped = json_member(document->root, DOCUMENT_WRAPPER_KEY);

	r = wrapped ? check_alone(wrapped, document->root, error) : 0;
	return r < 0 ? r : take_settings(wrapped ?: document->root, document, error);
}

int document_read_config(int fd, const char *path, struct document *document, struct error *error)
{
	const int r = parse(fd, document, error);

	return r < 0 ? error_set(error, r, "%s: %s", path, error->message) : 0;
}
