/*
 * An input takes the first of: --set, a granted variable of its name, the settings' "user_config",
 * the workspace if it is the folder that the server works on, and its default. No message here
 * shows a value, which may be a secret.
 */
#include <ctype.h>
#include <envz.h>
#include <math.h>

#include "launcher/failure.h"
#include "launcher/grants/internal.h"
#include "shared/config/places.h"
#include "shared/config/spelling.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static const char *const truths[][2] = {
	{ "false", "true" }, { "no", "yes" }, { "off", "on" }, { "0", "1" }
};

/* The variable that can give an input its value: API_KEY for api-key. */
struct input_variable {
	char name[256];
};

static struct input_variable input_variable(const struct input *input)
{
	struct input_variable variable;

	text_copy(variable.name, sizeof(variable.name), input->key);
	for (char *at = variable.name; *at; at++)
		*at = (char)(isalnum((unsigned char)*at) ? toupper((unsigned char)*at) : '_');
	return variable;
}

struct error input_remedy(const struct input *input)
{
	struct error remedy;

	if (input->is_secret)
		error_write(&remedy, 0,
			    "give it as the variable %s, with --env-file or --allow-env",
			    input_variable(input).name);
	else
		error_write(&remedy, 0, "give it with %s--set %s=VALUE",
			    input->type == INPUT_FOLDER ? "--workspace DIR, or " : "",
			    plain_or(input->key, "KEY"));
	return remedy;
}

/* VALUE is one value or an array of them, of any plain type. An empty text is no value. */
static void append_json(struct grants *grants, cJSON *texts, const cJSON *value)
{
	const bool is_list = cJSON_IsArray(value);

	for (const cJSON *item = is_list ? value->child : value; item;
	     item = is_list ? item->next : NULL) {
		auto_free char *printed = cJSON_IsNumber(item) || cJSON_IsBool(item)
						  ? cJSON_PrintUnformatted(item)
						  : NULL;
		const char *text = printed ?: cJSON_GetStringValue(item);

		if (text && *text)
			grants_append(grants, texts, text);
	}
}

static int check_assignment(const struct manifest *manifest, const char *assignment,
			    struct error *error)
{
	const size_t length = strcspn(assignment, "=");
	char key[256];
	struct spelling spelling = { .typed = key };

	if (!assignment[length])
		return error_set(error, FAILURE_USAGE, "--set takes KEY=VALUE");
	text_copy(key, MIN(sizeof(key), length + 1), assignment);

	const struct input *input = manifest_find_input(manifest, key);
	if (input && input->is_secret)
		return error_set(error, FAILURE_USAGE,
				 "%s is secret, and every user can read a command line; %s", key,
				 input_remedy(input).message);
	if (input)
		return 0;
	if (manifest->input_count == 0)
		return error_set(error, FAILURE_USAGE, "--set %s: this server has no inputs", key);

	for (size_t i = 0; i < manifest->input_count; i++)
		spelling_offer(&spelling, manifest->inputs[i].key);
	return error_set(error, FAILURE_USAGE, "--set %s: no such input; the nearest is %s", key,
			 spelling.nearest ?: manifest->inputs[0].key);
}

static const char *granted_variable(const struct grants *grants, const char *name)
{
	return envz_get(grants->variables.entries, grants->variables.size, name);
}

/* Of several optional folders, none is known to be the one. */
static bool stands_for_workspace(const struct manifest *manifest, const struct input *input)
{
	size_t folders = 0;

	for (size_t i = 0; i < manifest->input_count; i++)
		folders += manifest->inputs[i].type == INPUT_FOLDER;
	return input->type == INPUT_FOLDER && (input->is_required || folders == 1);
}

/* True if the value is a variable's. */
static bool gather(const struct manifest *manifest, const struct input *input,
		   struct grants *grants, cJSON *texts)
{
	const struct offer *offer = grants->offer;
	const char *variable = granted_variable(grants, input->key)
				       ?: granted_variable(grants, input_variable(input).name);
	char setting[2 * PATH_MAX];

	/* With a dot in its key, one package's input could pass for another's. */
	snprintf(setting, sizeof(setting), "%s.%s", offer->reference ?: "",
		 strchr(input->key, '.') ? "" : input->key);
	for (size_t i = 0; i < offer->assignment_count; i++) {
		const char *rest = text_after(offer->assignments[i], input->key);

		if (rest && *rest == '=')
			grants_append(grants, texts, rest + 1);
	}
	if (!texts->child && variable && *variable) {
		grants_append(grants, texts, variable);
		return true;
	}
	if (!texts->child)
		append_json(grants, texts, json_member(offer->settings->user_config, setting));
	if (!texts->child && offer->workspace && stands_for_workspace(manifest, input))
		grants_append(grants, texts, offer->workspace);
	return false;
}

static bool is_fit_number(const struct input *input, const char *text)
{
	const double least = cJSON_GetNumberValue(json_member(input->declaration, "min"));
	const double most = cJSON_GetNumberValue(json_member(input->declaration, "max"));
	char *end;
	const double number = strtod(text, &end);

	return end > text && !*end && isfinite(number) && !(number < least) && !(number > most);
}

static const char *as_boolean(const char *text)
{
	for (size_t i = 0; i < COUNT_OF(truths); i++)
		for (size_t truth = 0; truth < 2; truth++)
			if (strcasecmp(text, truths[i][truth]) == 0)
				return truths[0][truth];
	return NULL;
}

static bool is_among_choices(const struct input *input, const char *text)
{
	const cJSON *choices = json_member(input->declaration, "choices");

	for (const cJSON *choice = json_first(choices); choice; choice = choice->next)
		if (text_equal(cJSON_GetStringValue(choice) ?: "", text))
			return true;
	return !json_first(choices);
}

/*
 * Naming a path lets the server read it. Writing, with no guard, takes a flag that says so. A
 * variable grants nothing, since the manifest chooses which one is read as a path; nor does a
 * secret, since every grant is audited.
 */
static int accept_path(const struct input *input, bool is_grant, struct grants *grants,
		       cJSON *value, struct error *error)
{
	char named[PATH_MAX];
	char real[PATH_MAX];

	if (!*value->valuestring || places_locate(value->valuestring, NULL, named, error) < 0 ||
	    path_resolve(named, real) < 0)
		return error_set(error, FAILURE_USAGE, "%s must be a path", input->key);

	grants->is_short_of_memory |= !cJSON_SetValuestring(value, real);
	if (grants_cover(grants, real, false))
		return 0;
	if (!is_grant) {
		grants_withhold(grants, "grant it with --allow-read PATH", "the path in %s",
				input->key);
		return 0;
	}

	/* As it was named, so that the jail can refuse a link that a server may have made. */
	grants_append(grants, grants->readable, named);
	if (input->type == INPUT_FOLDER)
		grants_withhold(
			grants,
			"it is read-only; to let it write, use --workspace or --allow-write",
			"the folder in %s", input->key);
	return 0;
}

static int accept_value(const struct input *input, bool is_grant, struct grants *grants,
			cJSON *value, struct error *error)
{
	const char *text = value->valuestring;

	if (!is_among_choices(input, text))
		return error_set(error, FAILURE_USAGE,
				 "%s must be one of its \"choices\"; see wardfs info", input->key);
	if (input->type == INPUT_NUMBER && !is_fit_number(input, text))
		return error_set(
			error, FAILURE_USAGE,
			"%s must be a number, within its \"min\" and \"max\"; see wardfs info",
			input->key);
	if (input->type == INPUT_BOOLEAN && !as_boolean(text))
		return error_set(error, FAILURE_USAGE, "%s must be true or false", input->key);
	if (input->type == INPUT_BOOLEAN)
		grants->is_short_of_memory |= !cJSON_SetValuestring(value, as_boolean(text));
	if (input->type == INPUT_FOLDER || input->type == INPUT_FILE)
		return accept_path(input, is_grant, grants, value, error);
	return 0;
}

static int decide_input(const struct manifest *manifest, const struct input *input,
			struct grants *grants, struct error *error)
{
	auto_json cJSON *texts = cJSON_CreateArray();
	cJSON *home = grants->values;
	int r = 0;

	if (!texts)
		return error_wrap(error, -ENOMEM, "cannot read %s", input->key);

	const bool is_variable = gather(manifest, input, grants, texts);
	const char *first = cJSON_GetStringValue(texts->child);
	const bool looks_secret = first && is_variable && variable_looks_secret(input->key, first);
	const bool is_secret = looks_secret || (first && input->is_secret);

	if (is_secret)
		grants->is_short_of_memory |= !cJSON_AddTrueToObject(grants->secrets, input->key);
	if (!input->is_multiple && cJSON_GetArraySize(texts) > 1)
		return error_set(error, FAILURE_USAGE, "%s takes one value; keep one", input->key);
	for (cJSON *value = texts->child; r == 0 && value; value = value->next)
		r = accept_value(input, !is_variable && !is_secret, grants, value, error);
	if (!texts->child) {
		home = grants->presets;
		append_json(grants, texts, json_member(input->declaration, "default"));
	}
	if (texts->child)
		grants->is_short_of_memory |=
			!cJSON_AddItemToObject(home, input->key, take_ptr(&texts));
	return r;
}

int decide_inputs(const struct manifest *manifest, struct grants *grants, struct error *error)
{
	const struct offer *offer = grants->offer;
	int r = 0;

	for (size_t i = 0; r == 0 && i < offer->assignment_count; i++)
		r = check_assignment(manifest, offer->assignments[i], error);
	for (size_t i = 0; r == 0 && i < manifest->input_count; i++)
		r = decide_input(manifest, &manifest->inputs[i], grants, error);
	return r;
}
