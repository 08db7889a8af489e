#include "launcher/manifest/reader.h"

#include <stdarg.h>

#include "launcher/failure.h"

void reader_complain(struct reader *reader, const char *format, ...)
{
	struct error cause;
	va_list arguments;

	if (reader->result < 0)
		return;

	va_start(arguments, format);
	vsnprintf(cause.message, sizeof(cause.message), format, arguments);
	va_end(arguments);
	reader->result = error_set(reader->error, FAILURE_REFUSED, "the manifest of %s: %s",
				   reader->package->name, cause.message);
}

static const cJSON *member(struct reader *reader, const cJSON *parent, const char *key,
			   cJSON_bool (*suits)(const cJSON *value), const char *wanted)
{
	const cJSON *value = json_member(parent, key);

	if (!value || cJSON_IsNull(value))
		return NULL;
	if (suits(value))
		return value;
	reader_complain(reader, "\"%.80s\" must be %s", key, wanted);
	return NULL;
}

static cJSON_bool is_text(const cJSON *value)
{
	return cJSON_IsString(value) && !json_has_nul(value->valuestring);
}

static cJSON_bool is_texts(const cJSON *value)
{
	for (const cJSON *item = value->child; item; item = item->next)
		if (!is_text(item))
			return false;
	return cJSON_IsArray(value);
}

static cJSON_bool is_count(const cJSON *value)
{
	return cJSON_IsNumber(value) && value->valueint >= 0 &&
	       value->valuedouble == value->valueint;
}

static const cJSON *bounded(struct reader *reader, const cJSON *list)
{
	if (cJSON_GetArraySize(list) <= MANIFEST_MAX_ITEMS)
		return list;
	reader_complain(reader, "\"%s\" has over %d items", list->string, MANIFEST_MAX_ITEMS);
	return NULL;
}

const cJSON *reader_object(struct reader *reader, const cJSON *parent, const char *key)
{
	return bounded(reader, member(reader, parent, key, cJSON_IsObject, "an object"));
}

const cJSON *reader_array(struct reader *reader, const cJSON *parent, const char *key)
{
	return bounded(reader, member(reader, parent, key, cJSON_IsArray, "a list"));
}

const cJSON *reader_texts(struct reader *reader, const cJSON *parent, const char *key)
{
	return bounded(reader, member(reader, parent, key, is_texts, "a list of strings"));
}

const char *reader_text(struct reader *reader, const cJSON *parent, const char *key)
{
	return cJSON_GetStringValue(member(reader, parent, key, is_text, "a string without NUL"));
}

const char *reader_needed_text(struct reader *reader, const cJSON *parent, const char *key)
{
	const char *text = reader_text(reader, parent, key) ?: "";

	if (!*text)
		reader_complain(reader, "\"%s\" is missing", key);
	return text;
}

bool reader_boolean(struct reader *reader, const cJSON *parent, const char *key)
{
	return cJSON_IsTrue(member(reader, parent, key, cJSON_IsBool, "true or false"));
}

int64_t reader_count(struct reader *reader, const cJSON *parent, const char *key)
{
	const cJSON *value = member(reader, parent, key, is_count, "a whole number, not negative");

	return value ? value->valueint : 0;
}

static void add_word(struct reader *reader, struct words *words, struct word word)
{
	if (words->count < MANIFEST_MAX_ITEMS)
		words->items[words->count++] = word;
	else
		reader_complain(reader, "it has over %d arguments or variables",
				MANIFEST_MAX_ITEMS);
}

void reader_add_argument(struct reader *reader, struct word word)
{
	add_word(reader, &reader->manifest->command, word);
}

void reader_add_arguments(struct reader *reader, const cJSON *texts, enum word_syntax syntax)
{
	for (const cJSON *text = json_first(texts); text; text = text->next)
		reader_add_argument(reader, (struct word){ NULL, text->valuestring, syntax });
}

void reader_add_variable(struct reader *reader, struct word word)
{
	if (!*word.name || strchr(word.name, '=') || json_has_nul(word.name))
		reader_complain(reader, "\"%.80s\" is no name for a variable", word.name);
	add_word(reader, &reader->manifest->variables, word);
}

void reader_add_variables(struct reader *reader, const cJSON *object, enum word_syntax syntax)
{
	for (const cJSON *item = json_first(object); item; item = item->next) {
		const char *text = reader_text(reader, object, item->string);

		if (text)
			reader_add_variable(reader, (struct word){ item->string, text, syntax });
	}
}

void reader_add_input(struct reader *reader, struct input input)
{
	struct manifest *manifest = reader->manifest;
	const struct input *known = manifest_find_input(manifest, input.key);

	if (known)
		manifest->inputs[known - manifest->inputs].is_secret |= input.is_secret;
	else if (manifest->input_count < MANIFEST_MAX_ITEMS)
		manifest->inputs[manifest->input_count++] = input;
	else
		reader_complain(reader, "it has over %d inputs", MANIFEST_MAX_ITEMS);
}

void reader_set_port(struct reader *reader, int64_t port)
{
	if (port < 1 || port > UINT16_MAX)
		reader_complain(reader, "its http transport needs a port from 1 to 65535");
	reader->manifest->port = (uint16_t)port;
}
