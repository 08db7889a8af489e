/* Checks the arguments of a request to the team, and words its failures. */
#include "team/request.h"

#include <stdarg.h>
#include <unistr.h>

#include "shared/json/span.h"
#include "shared/text/text.h"
#include "team/limits.h"

#define ID_CHARACTERS TEXT_ALPHANUMERIC "_-"
#define ID_REMEDY "use 1 to 256 of the characters A-Z a-z 0-9 _ -"

struct argument_rule {
	const char *name;
	int (*check)(const struct argument_rule *field, const cJSON *value,
		     struct denial *ret_failure);
	size_t most; /* bytes, or the number itself */
};

void team_answer_clear(struct team_answer *answer)
{
	close_scoped(&answer->wakeup_fd);
	free(answer->result);
	*answer = TEAM_NO_ANSWER;
}

int team_fail(struct denial *ret_failure, const char *code, const char *remedy, const char *format,
	      ...)
{
	char reason[sizeof(ret_failure->reason)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);

	*ret_failure = (struct denial){ 0 };
	text_copy(ret_failure->code, sizeof(ret_failure->code), code);
	text_copy(ret_failure->remedy, sizeof(ret_failure->remedy), remedy);
	text_escape(reason, ret_failure->reason, sizeof(ret_failure->reason));
	return -EINVAL;
}

int team_check_id(const char *what, const char *id, struct denial *ret_failure)
{
	const size_t length = strlen(id);

	if (strstr(id, "..") || strpbrk(id, "/\\"))
		return team_fail(ret_failure, "PATH_TRAVERSAL_DETECTED", ID_REMEDY,
				 "%s is an identifier, not a path", what);
	if (length == 0 || length > TEAM_MAX_ID_BYTES)
		return team_fail(ret_failure, "INVALID_ID_LENGTH", ID_REMEDY, "%s has %zu bytes",
				 what, length);
	if (strspn(id, ID_CHARACTERS) < length)
		return team_fail(ret_failure, "INVALID_ID_FORMAT", ID_REMEDY,
				 "%s has a character that identifiers cannot have: \"%s\"", what,
				 id);
	return 0;
}

static int fail_malformed(const char *name, struct denial *ret_failure)
{
	return team_fail(ret_failure, "VALIDATION_ERROR",
			 "correct the arguments; tools/list has the tool's schema",
			 "\"%.100s\" is unknown, repeated, or of the wrong form", name);
}

static int check_text(const char *name, const char *text, size_t max_bytes,
		      struct denial *ret_failure)
{
	const size_t length = strlen(text);

	if (length > max_bytes)
		return team_fail(ret_failure, "CONTENT_TOO_LARGE",
				 "shorten it, or write it to a file and share that with "
				 "store_resource and source_path",
				 "%s has %zu bytes, and may have %zu", name, length, max_bytes);
	if (u8_check((const uint8_t *)text, length))
		return team_fail(ret_failure, "VALIDATION_ERROR",
				 "leave it out, or encode the data as base64",
				 "%s has a NUL, or bytes that are not UTF-8", name);
	return 0;
}

/* Text that does not open with a bracket passes, whatever follows. */
static int check_depth(const char *name, const char *text, struct denial *ret_failure)
{
	int depth = 0;

	for (const char *at = text + strspn(text, " \t\r\n"); *at;) {
		depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
		at = *at == '"' ? json_span_after_string(at) : at + 1;

		if (depth <= 0)
			break;
		if (depth > TEAM_MAX_DEPTH)
			return team_fail(ret_failure, "JSON_TOO_DEEP", "flatten it",
					 "%s is nested more than %d deep", name, TEAM_MAX_DEPTH);
	}
	return 0;
}

static int is_id(const struct argument_rule *field, const cJSON *value, struct denial *ret_failure)
{
	return cJSON_IsString(value) ? team_check_id(field->name, value->valuestring, ret_failure)
				     : fail_malformed(field->name, ret_failure);
}

static int is_text(const struct argument_rule *field, const cJSON *value,
		   struct denial *ret_failure)
{
	return cJSON_IsString(value)
		       ? check_text(field->name, value->valuestring, field->most, ret_failure)
		       : fail_malformed(field->name, ret_failure);
}

static int is_json(const struct argument_rule *field, const cJSON *value,
		   struct denial *ret_failure)
{
	const int r = is_text(field, value, ret_failure);
	if (r < 0)
		return r;
	return check_depth(field->name, value->valuestring, ret_failure);
}

static int is_flag(const struct argument_rule *field, const cJSON *value,
		   struct denial *ret_failure)
{
	return cJSON_IsBool(value) ? 0 : fail_malformed(field->name, ret_failure);
}

static int is_count(const struct argument_rule *field, const cJSON *value,
		    struct denial *ret_failure)
{
	if (!cJSON_IsNumber(value) || value->valueint < 0 || (size_t)value->valueint > field->most)
		return fail_malformed(field->name, ret_failure);
	return 0;
}

static int is_texts(const struct argument_rule *field, const cJSON *value,
		    struct denial *ret_failure)
{
	const cJSON *item;

	if (!cJSON_IsArray(value))
		return fail_malformed(field->name, ret_failure);
	cJSON_ArrayForEach(item, value)
		if (!cJSON_IsString(item))
			return fail_malformed(field->name, ret_failure);

	auto_free char *text = cJSON_PrintUnformatted(value);
	return text ? check_text(field->name, text, field->most, ret_failure) : -ENOMEM;
}

static int check_grantees(const struct argument_rule *field, const cJSON *names,
			  struct denial *ret_failure)
{
	const cJSON *name;

	if (!cJSON_IsArray(names) || cJSON_GetArraySize(names) > TEAM_MAX_MEMBERS)
		return fail_malformed(field->name, ret_failure);

	cJSON_ArrayForEach(name, names) {
		const bool is_everyone = text_equal(cJSON_GetStringValue(name) ?: "", "*");
		const int r = is_everyone ? 0 : is_id(field, name, ret_failure);
		if (r < 0)
			return r;
	}
	return 0;
}

static int is_grant(const struct argument_rule *field, const cJSON *value,
		    struct denial *ret_failure)
{
	if (cJSON_GetArraySize(value) != 2)
		return fail_malformed(field->name, ret_failure);

	const int r = check_grantees(field, json_member(value, "read"), ret_failure);
	if (r < 0)
		return r;
	return check_grantees(field, json_member(value, "write"), ret_failure);
}

static const struct argument_rule fields[] = {
	{ "project_id", is_id, 0 },
	{ "agent_name", is_id, 0 },
	{ "created_by", is_id, 0 },
	{ "from_agent", is_id, 0 },
	{ "to_agent", is_id, 0 },
	{ "channel", is_id, 0 },
	{ "resource_id", is_id, 0 },
	{ "name", is_text, KIB },
	{ "description", is_text, 8 * KIB },
	{ "reason", is_text, 8 * KIB },
	{ "mime_type", is_text, 256 },
	{ "etag", is_text, 256 },
	{ "source_path", is_text, 8 * KIB },
	{ "working_directory", is_text, 8 * KIB },
	{ "metadata", is_json, 16 * KIB },
	{ "labels", is_json, 4 * KIB },
	{ "capabilities", is_texts, 4 * KIB },
	{ "permissions", is_grant, 0 },
	{ "broadcast", is_flag, 0 },
	{ "reply_expected", is_flag, 0 },
	{ "online", is_flag, 0 },
	{ "wait", is_flag, 0 },
	{ "timeout_seconds", is_count, INT32_MAX },
	{ "offset", is_count, INT32_MAX },
	{ "limit", is_count, TEAM_MAX_PAGE_ROWS },
	{ "backlog", is_count, TEAM_MAX_PAGE_ROWS },
	{ "size_bytes", is_count, TEAM_MAX_BODY_BYTES },
};

static int check_argument(const cJSON *arguments, const cJSON *value, struct denial *ret_failure)
{
	for (const struct argument_rule *field = fields; field < fields + COUNT_OF(fields); field++)
		if (text_equal(field->name, value->string) &&
		    json_member(arguments, field->name) == value)
			return field->check(field, value, ret_failure);
	return fail_malformed(value->string, ret_failure);
}

int team_check_request(const struct team_request *request, struct denial *ret_failure)
{
	static const char body[] = "the payload, context or content";
	const cJSON *value;

	if (!cJSON_IsObject(request->arguments))
		return fail_malformed("arguments", ret_failure);

	cJSON_ArrayForEach(value, request->arguments) {
		const int r = check_argument(request->arguments, value, ret_failure);
		if (r < 0)
			return r;
	}
	if (!request->body)
		return 0;

	const int r = check_text(body, request->body, TEAM_MAX_BODY_BYTES, ret_failure);
	if (r < 0)
		return r;
	return check_depth(body, request->body, ret_failure);
}

int team_page_describe(const struct team_page *page, cJSON *result)
{
	const bool counted = cJSON_AddNumberToObject(result, "count", page->count);
	cJSON *object = cJSON_AddObjectToObject(result, "pagination");
	const bool built = counted && cJSON_AddNumberToObject(object, "offset", page->offset) &&
			   cJSON_AddNumberToObject(object, "limit", page->limit) &&
			   cJSON_AddNumberToObject(object, "returned", page->count) &&
			   cJSON_AddBoolToObject(object, "has_more", page->has_more);

	return built ? 0 : -ENOMEM;
}
