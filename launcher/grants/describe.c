/* Requests and grants as JSON, for the audit and for wardfs info, and that JSON as text. */
#include <argz.h>

#include "launcher/grants/grants.h"
#include "shared/base/clock.h"
#include "shared/text/text.h"

#define SHOWN_BYTES 1024

static const char *const declared_members[] = { "description", "min", "max", "choices" };

static bool add_text(cJSON *list, const char *text, size_t length)
{
	auto_free char *copy = strndup(text, length);
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];

	return copy && list &&
	       cJSON_AddItemToArray(
		       list, cJSON_CreateString(text_escape(copy, escaped, sizeof(escaped))));
}

static bool add_texts(cJSON *object, const char *key, const cJSON *texts)
{
	cJSON *list = cJSON_AddArrayToObject(object, key);
	bool is_whole = list;

	for (const cJSON *text = json_first(texts); is_whole && text; text = text->next)
		is_whole = add_text(list, text->valuestring, PATH_MAX);
	return is_whole;
}

static bool add_limits(const struct limits *limits, cJSON *parent)
{
	const struct {
		const char *key;
		double value;
	} rows[] = {
		{ "timeout_seconds", (double)limits->time_ns / NS_PER_SECOND },
		{ "max_memory", (double)limits->memory_bytes },
		{ "max_pids", (double)limits->processes },
		{ "max_fds", (double)limits->open_files },
		{ "max_cpu", (double)limits->millicores },
		{ "max_cpu_seconds", (double)limits->cpu_seconds },
	};
	cJSON *object = cJSON_AddObjectToObject(parent, "limits");
	bool is_whole = object;

	for (size_t i = 0; is_whole && i < COUNT_OF(rows); i++)
		is_whole = rows[i].value <= 0 ||
			   cJSON_AddNumberToObject(object, rows[i].key, rows[i].value);
	return is_whole;
}

static bool add_input(cJSON *list, const struct manifest_input *input)
{
	cJSON *row = cJSON_CreateObject();
	bool is_whole = cJSON_AddItemToArray(list, row) &&
			json_add_escaped(row, "key", input->key) &&
			cJSON_AddStringToObject(row, "type", input_type_names[input->type]) &&
			cJSON_AddBoolToObject(row, "required", input->is_required) &&
			cJSON_AddBoolToObject(row, "multiple", input->is_multiple) &&
			cJSON_AddBoolToObject(row, "sensitive", input->is_secret);

	for (size_t i = 0; is_whole && i < COUNT_OF(declared_members); i++) {
		const cJSON *value = json_member(input->declaration, declared_members[i]);

		if (cJSON_IsString(value))
			is_whole = json_add_escaped(row, value->string, value->valuestring);
		else if (value)
			is_whole = cJSON_AddItemToObject(row, value->string,
							 cJSON_Duplicate(value, true));
	}
	return is_whole;
}

static bool add_requested(const struct manifest *manifest, cJSON *object)
{
	const struct manifest_requests *requests = &manifest->requests;
	bool is_whole = add_texts(object, "network", requests->hosts) &&
			add_texts(object, "environment", requests->variables) &&
			add_texts(object, "read", requests->readable) &&
			add_texts(object, "write", requests->writable) &&
			cJSON_AddBoolToObject(object, "subprocess", requests->subprocess) &&
			add_limits(&requests->limits, object);
	cJSON *inputs = cJSON_AddArrayToObject(object, "inputs");

	for (size_t i = 0; is_whole && inputs && i < manifest->input_count; i++)
		is_whole = add_input(inputs, &manifest->inputs[i]);
	return is_whole && inputs;
}

static bool add_granted_names(const struct grants *grants, cJSON *object)
{
	const struct word_list *allowed = &grants->options->settings->policy.allow_net;
	const struct environment *persons = &grants->variables;
	cJSON *hosts = cJSON_AddArrayToObject(object, "network");
	cJSON *variables = cJSON_AddArrayToObject(object, "environment");
	cJSON *inputs = cJSON_AddArrayToObject(object, "inputs");
	bool is_whole = inputs && (!grants->options->all_net || add_text(hosts, "*", 1));

	for (size_t i = 0; is_whole && i < allowed->count; i++)
		is_whole = add_text(hosts, allowed->items[i], PATH_MAX);
	for (const char *entry = NULL;
	     is_whole && (entry = argz_next(persons->entries, persons->size, entry));)
		is_whole = add_text(variables, entry, strcspn(entry, "="));
	for (const cJSON *input = json_first(grants->values); is_whole && input;
	     input = input->next)
		is_whole = add_text(inputs, input->string, PATH_MAX);
	return is_whole;
}

static bool add_granted(const struct grants *grants, cJSON *object)
{
	return json_add_escaped(object, "workspace", grants->options->workspace) &&
	       add_granted_names(grants, object) && add_texts(object, "read", grants->readable) &&
	       add_texts(object, "write", grants->writable) &&
	       cJSON_AddBoolToObject(object, "subprocess", grants->subprocess) &&
	       (grants->port ? cJSON_AddNumberToObject(object, "port", grants->port)
			     : cJSON_AddNullToObject(object, "port")) &&
	       add_limits(&grants->limits, object);
}

bool grants_describe(const struct manifest *manifest, const struct grants *grants, cJSON *object)
{
	return add_requested(manifest, cJSON_AddObjectToObject(object, "requested")) &&
	       add_granted(grants, cJSON_AddObjectToObject(object, "granted")) &&
	       cJSON_AddItemToObject(object, "withheld", cJSON_Duplicate(grants->withheld, true));
}

static void print_value(const cJSON *value, FILE *stream)
{
	auto_free char *printed = cJSON_IsString(value) ? NULL : cJSON_PrintUnformatted(value);
	char escaped[SHOWN_BYTES];

	if (cJSON_IsBool(value))
		fputs(cJSON_IsTrue(value) ? "yes" : "no", stream);
	else if (cJSON_IsString(value))
		fputs(value->valuestring, stream); /* it is escaped already */
	else
		fputs(text_escape(printed ?: "", escaped, sizeof(escaped)), stream);
}

static void print_input(const cJSON *input, FILE *stream)
{
	fprintf(stream, "%s:", json_string(input, "key"));
	for (const cJSON *member = input->child->next; member; member = member->next) {
		if (cJSON_IsFalse(member))
			continue;
		fputs(member == input->child->next ? " " : ", ", stream);
		if (!cJSON_IsString(member))
			fprintf(stream, "%s%s", member->string, cJSON_IsTrue(member) ? "" : " ");
		if (!cJSON_IsTrue(member))
			print_value(member, stream);
	}
}

static void print_member(const cJSON *member, FILE *stream)
{
	fprintf(stream, "  %-14s", member->string);
	if (cJSON_IsNull(member) ||
	    ((cJSON_IsArray(member) || cJSON_IsObject(member)) && !member->child))
		fputs("none", stream);
	else if (!member->child)
		print_value(member, stream);

	for (const cJSON *item = member->child; item; item = item->next) {
		if (item->string)
			fprintf(stream, "%s ", item->string);
		(cJSON_IsObject(item) ? print_input : print_value)(item, stream);
		if (item->next && cJSON_IsObject(item))
			fprintf(stream, "\n%16s", "");
		else if (item->next)
			fputs(", ", stream);
	}
	fputc('\n', stream);
}

void grants_print(const cJSON *object, FILE *stream)
{
	static const char *const sections[] = { "requested", "granted" };
	const cJSON *row = json_first(json_member(object, "withheld"));

	for (size_t i = 0; i < COUNT_OF(sections); i++) {
		fprintf(stream, "%s:\n", sections[i]);
		for (const cJSON *member = json_first(json_member(object, sections[i])); member;
		     member = member->next)
			print_member(member, stream);
	}
	if (row)
		fputs("withheld:\n", stream);
	for (; row; row = row->next)
		fprintf(stream, "  %s: %s\n", json_string(row, "request"),
			json_string(row, "remedy"));
}
