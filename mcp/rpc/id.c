#include "mcp/rpc/id.h"

#include <ctype.h>

#include "shared/text/text.h"

/* cJSON also takes 01, -.5 and 1., which a client could not read back. */
static bool is_well_formed(const char *number)
{
	const char *digits = number + (*number == '-');
	const char *point = strchr(number, '.');
	const size_t count = strspn(digits, TEXT_DIGITS);

	return (count == 1 || (count > 1 && *digits != '0')) &&
	       (!point || isdigit((unsigned char)point[1]));
}

static bool read_string(const cJSON *value, struct rpc_id *ret_id)
{
	auto_free char *quoted = cJSON_PrintUnformatted(value);
	struct rpc_id id;
	char *to = id.text;

	if (!quoted)
		return false;
	for (const char *from = quoted; *from;) {
		const char *after_nul = text_after(from, JSON_NUL);

		if (to + sizeof("\\u0000") > id.text + sizeof(id.text))
			return false;
		to = after_nul ? stpcpy(to, "\\u0000") : mempcpy(to, from, 1);
		from = after_nul ?: from + 1;
	}
	*to = '\0';
	*ret_id = id;
	return true;
}

bool rpc_id_read(const cJSON *value, struct rpc_id *ret_id)
{
	if (cJSON_IsString(value))
		return read_string(value, ret_id);
	if (!cJSON_IsNumber(value) || !is_well_formed(value->valuestring))
		return false;

	text_copy(ret_id->text, sizeof(ret_id->text), value->valuestring);
	return true;
}
