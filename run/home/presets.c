#include "run/home/presets.h"

#include <fnmatch.h>

#include "shared/base/embedded.h"
#include "shared/config/places.h"
#include "shared/config/spelling.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define EVERY_COMMAND "*"
#define COMMON_PRESET "xdg"

extern const struct embedded_file built_in_presets[];

enum field_type {
	FIELD_WORDS,
	FIELD_PATHS,
	FIELD_PATH_BY_VARIABLE,
	FIELD_WORDS_BY_VARIABLE,
};

static const struct {
	const char *name;
	enum field_type type;
} fields[] = {
	{ "commands", FIELD_WORDS },	    { "movedBy", FIELD_PATH_BY_VARIABLE },
	{ "folders", FIELD_PATHS },	    { "exclude", FIELD_WORDS },
	{ "files", FIELD_PATHS },	    { "caches", FIELD_PATHS },
	{ "logins", FIELD_PATHS },	    { "state", FIELD_PATHS },
	{ "inherited", FIELD_WORDS },	    { "innerFiles", FIELD_PATHS },
	{ "projectSettings", FIELD_WORDS }, { "commandKeys", FIELD_WORDS },
	{ "pathKeys", FIELD_WORDS },	    { "cacheKeys", FIELD_WORDS },
	{ "variableKeys", FIELD_WORDS },    { "variables", FIELD_WORDS },
	{ "pathVariables", FIELD_WORDS },   { "providers", FIELD_WORDS_BY_VARIABLE },
};

static const char *const field_forms[] = {
	[FIELD_WORDS] = "a list of strings, with no spaces around them",
	[FIELD_PATHS] = "a list of paths that begin with ~/ or /",
	[FIELD_PATH_BY_VARIABLE] = "an object such as {\"TOOL_HOME\": \"~/.tool\"}",
	[FIELD_WORDS_BY_VARIABLE] = "an object whose values are lists of strings",
};

/* Programs that run another, whose name follows after their own options. */
static const char *const wrappers[] = {
	"npx",	"pnpx", "pnx",	"bunx",	 "uvx",	    "npm",    "pnpm", "yarn", "bun", "node",
	"mise", "env",	"nice", "nohup", "timeout", "stdbuf", "exec", "dlx",  "x",
};

/* With a space around it, a pattern would match nothing, and nobody would notice. */
static bool is_word(const cJSON *value)
{
	const char *text = cJSON_GetStringValue(value);

	return text && *text && !json_has_nul(text) && *text != ' ' && !text_ends_with(text, " ");
}

static bool is_path(const cJSON *value)
{
	return is_word(value) &&
	       (*value->valuestring == '/' || text_after(value->valuestring, "~/"));
}

static bool is_path_or_home(const cJSON *value)
{
	return is_path(value) || (is_word(value) && text_equal(value->valuestring, "~"));
}

static bool all_suit(const cJSON *container, bool (*suits)(const cJSON *value))
{
	const cJSON *item;

	cJSON_ArrayForEach(item, container) {
		if (!suits(item))
			return false;
	}
	return true;
}

static bool is_words(const cJSON *value)
{
	return cJSON_IsArray(value) && all_suit(value, is_word);
}

static bool has_type(const cJSON *value, enum field_type type)
{
	switch (type) {
	case FIELD_WORDS:
		return is_words(value);
	case FIELD_PATHS:
		return cJSON_IsArray(value) && all_suit(value, is_path);
	case FIELD_PATH_BY_VARIABLE:
		return cJSON_IsObject(value) && all_suit(value, is_path_or_home);
	case FIELD_WORDS_BY_VARIABLE:
		return cJSON_IsObject(value) && all_suit(value, is_words);
	}
	return false;
}

static int check_field(const cJSON *field, struct error *error)
{
	struct spelling spelling = { .typed = field->string };

	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		spelling_offer(&spelling, fields[i].name);
		if (!text_equal(fields[i].name, field->string))
			continue;
		if (has_type(field, fields[i].type))
			return 0;
		return error_set(error, -EINVAL, "\"%s\" must be %s", field->string,
				 field_forms[fields[i].type]);
	}
	return error_set(error, -EINVAL, "unknown key \"%.80s\"; the nearest is \"%s\"",
			 field->string, spelling.nearest);
}

/* Moves FIELD's items to the end of PRESET's. */
static int extend_field(cJSON *preset, cJSON *field)
{
	cJSON *list = cJSON_GetObjectItemCaseSensitive(preset, field->string);

	if (!list && cJSON_IsArray(field))
		list = cJSON_AddArrayToObject(preset, field->string);
	else if (!list)
		list = cJSON_AddObjectToObject(preset, field->string);
	if (!list)
		return -ENOMEM;

	while (field->child)
		cJSON_AddItemToArray(list, cJSON_DetachItemViaPointer(field, field->child));
	return 0;
}

static int add_preset(cJSON *all, const char *text, const char *source, struct error *error)
{
	auto_json cJSON *given = cJSON_Parse(text);
	const cJSON *named = json_member(given, "name");
	cJSON *field;

	if (!is_word(named))
		return error_set(error, -EINVAL, "%s: a preset has no \"name\"; give it one",
				 source);

	const char *name = named->valuestring;
	cJSON *preset = cJSON_GetObjectItemCaseSensitive(all, name);

	if (!preset &&
	    !cJSON_AddStringToObject(preset = cJSON_AddObjectToObject(all, name), "name", name))
		return error_wrap(error, -ENOMEM, "cannot read the presets");

	cJSON_ArrayForEach(field, given) {
		if (field == named)
			continue;
		if (check_field(field, error) < 0)
			return error_set(error, -EINVAL, "%s: preset %s: %s", source, name,
					 error->message);
		if (extend_field(preset, field) < 0)
			return error_wrap(error, -ENOMEM, "cannot read the presets");
	}
	return 0;
}

bool preset_matches(const cJSON *preset, const char *field, const char *text)
{
	PRESET_EACH(pattern, preset, field) {
		if (fnmatch(pattern->valuestring, text, 0) == 0)
			return true;
	}
	return false;
}

static bool is_for_every_command(const cJSON *preset)
{
	PRESET_EACH(pattern, preset, "commands") {
		if (text_equal(pattern->valuestring, EVERY_COMMAND))
			return true;
	}
	return false;
}

/* Cuts "name@version" or "@scope/name/file" after the name. */
static const char *cut_to_package(char *text)
{
	char *end = *text == '@' ? strchrnul(text, '/') : text;

	if (*end)
		end++;
	end[strcspn(end, "@/")] = '\0';
	return text;
}

static bool names_program(const cJSON *preset, const char *word)
{
	char path[PATH_MAX];

	text_copy(path, sizeof(path), text_after(word, "--package=") ?: word);
	if (preset_matches(preset, "commands", path_name(word)) ||
	    (*word != '/' && preset_matches(preset, "commands", cut_to_package(path))))
		return true;
	if (!strchr(word, '/') || !realpath(word, path))
		return false;
	if (preset_matches(preset, "commands", path) ||
	    preset_matches(preset, "commands", path_name(path)))
		return true;

	char *package = NULL;

	for (char *at = path; (at = strstr(at, "/node_modules/")); at++)
		package = at + strlen("/node_modules/");
	return package && preset_matches(preset, "commands", cut_to_package(package));
}

static bool is_wrapper(const char *word)
{
	for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
		if (text_equal(path_name(word), wrappers[i]))
			return true;
	}
	return false;
}

/* An option, a variable's assignment, or a number or duration. */
static bool is_wrappers_own(const char *word)
{
	return *word == '-' || strchr(word, '=') || (*word >= '0' && *word <= '9');
}

static const cJSON *find_agent(const cJSON *all, char *const *command)
{
	const cJSON *preset;

	for (char *const *word = command; *word; word++) {
		const bool is_passed_over = word > command && is_wrappers_own(*word);

		if (is_passed_over && !text_after(*word, "--package="))
			continue;
		cJSON_ArrayForEach(preset, all) {
			if (!is_for_every_command(preset) && names_program(preset, *word))
				return preset;
		}
		if (!is_passed_over && !is_wrapper(*word))
			break;
	}
	return NULL;
}

static int check_asked(const cJSON *all, const struct config_item *asked, struct error *error)
{
	struct spelling spelling = { .typed = asked->text };
	const cJSON *preset;

	if (json_member(all, asked->text))
		return 0;
	cJSON_ArrayForEach(preset, all)
		spelling_offer(&spelling, preset->string);
	return error_set(error, -EINVAL, "%s: there is no preset \"%.80s\"; the nearest is \"%s\"",
			 asked->source, asked->text, spelling.nearest);
}

static bool is_asked_for(const struct config *config, const cJSON *preset)
{
	for (size_t i = 0; i < config->use_presets.count; i++) {
		if (text_equal(config->use_presets.items[i].text, preset_name(preset)))
			return true;
	}
	return false;
}

static int choose(struct presets *presets, const struct config *config, char *const *command,
		  struct error *error)
{
	cJSON *preset;

	for (size_t i = 0; i < config->use_presets.count; i++) {
		if (check_asked(presets->all, &config->use_presets.items[i], error) < 0)
			return -EINVAL;
	}

	presets->agent = find_agent(presets->all, command);
	cJSON_ArrayForEach(preset, presets->all) {
		const bool applies = preset == presets->agent || is_for_every_command(preset) ||
				     is_asked_for(config, preset);

		if (applies && !cJSON_AddItemReferenceToArray(presets->chosen, preset))
			return error_wrap(error, -ENOMEM, "cannot read the presets");
	}
	return 0;
}

int presets_load(const struct config *config, char *const *command, struct presets *ret_presets,
		 struct error *error)
{
	int r = 0;

	*ret_presets = (struct presets){ cJSON_CreateObject(), cJSON_CreateArray(), NULL };
	for (const struct embedded_file *file = built_in_presets; r == 0 && file->name; file++)
		r = add_preset(ret_presets->all, file->bytes, file->name, error);
	for (size_t i = 0; r == 0 && i < config->presets.count; i++)
		r = add_preset(ret_presets->all, config->presets.items[i].text,
			       config->presets.items[i].source, error);
	return r < 0 ? r : choose(ret_presets, config, command, error);
}

void presets_release(struct presets *presets)
{
	cJSON_Delete(presets->chosen);
	cJSON_Delete(presets->all);
}

const cJSON *presets_common(const struct presets *presets)
{
	return json_member(presets->all, COMMON_PRESET);
}

bool preset_move_target(const cJSON *move, char ret_path[static PATH_MAX])
{
	const char *value = getenv(move->string);
	struct error ignored;

	if (!value || (*value != '/' && *value != '~') ||
	    places_locate(value, NULL, ret_path, &ignored) < 0)
		return false;
	*strchrnul(ret_path, ':') = '\0'; /* GOPATH is a list, whose first folder has the cache */
	return true;
}

/* Of the variables that are set and move PATH, the one that names the most of it. */
static const cJSON *nearest_move(const cJSON *preset, const char *path, const cJSON *best)
{
	char target[PATH_MAX];

	PRESET_EACH(move, preset, "movedBy") {
		if (path_below(path, move->valuestring) && preset_move_target(move, target) &&
		    (!best || strlen(move->valuestring) > strlen(best->valuestring)))
			best = move;
	}
	return best;
}

int preset_locate(const struct presets *presets, const cJSON *preset, const char *path,
		  char ret_path[static PATH_MAX])
{
	const cJSON *move =
		nearest_move(preset, path, nearest_move(presets_common(presets), path, NULL));
	struct error ignored;

	if (!move || !preset_move_target(move, ret_path))
		return places_locate(path, NULL, ret_path, &ignored);
	return MIN(path_push(ret_path, path_below(path, move->valuestring)), 0);
}
