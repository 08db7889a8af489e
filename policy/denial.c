#include "policy/denial.h"

#include "shared/text/text.h"

#define FIELD(name)                                                                      \
	{                                                                                \
#name, offsetof(struct denial, name), sizeof(((struct denial *)0)->name) \
	}

static const struct {
	const char *key;
	size_t offset;
	size_t size;
} fields[] = { FIELD(code), FIELD(rule), FIELD(source), FIELD(reason), FIELD(remedy) };

bool denial_to_json(cJSON *object, const char *key, const struct denial *denial)
{
	cJSON *member = cJSON_AddObjectToObject(object, key);

	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		const char *text = (const char *)denial + fields[i].offset;

		if (*text && !json_add_escaped(member, fields[i].key, text))
			return false;
	}
	return member != NULL;
}

bool denial_from_json(const cJSON *member, struct denial *ret_denial)
{
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		char *text = (char *)ret_denial + fields[i].offset;
		char bytes[sizeof(*ret_denial)];

		/* Escaped anew, so that a text which has to be cut is cut between characters. */
		text_copy(bytes, sizeof(bytes), json_string(member, fields[i].key) ?: "");
		text_escape(text_unescape(bytes), text, fields[i].size);
	}
	return cJSON_IsObject(member);
}
