/* Deciding a server's grants, and noting each request that they leave unmet. */
#include "launcher/grants/grants.h"

#include <argz.h>
#include <ctype.h>
#include <envz.h>
#include <math.h>
#include <stdarg.h>

#include "jail/net/proxy.h"
#include "launcher/failure.h"
#include "launcher/grants/command_line.h"
#include "launcher/grants/env_file.h"
#include "shared/config/places.h"
#include "shared/config/spelling.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define PLAIN TEXT_ALPHANUMERIC "._-+/:@~*"

/* Notes a request that is not granted, and how the person could grant it. */
PRINTF_LIKE(3, 4)
static void grants_withhold(struct grants *grants, const char *remedy, const char *format, ...)
{
	cJSON *row = cJSON_CreateObject();
	char request[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(request, sizeof(request), format, arguments);
	va_end(arguments);
	grants->is_short_of_memory |= !cJSON_AddItemToArray(grants->withheld, row) ||
				      !json_add_escaped(row, "request", request) ||
				      !json_add_escaped(row, "remedy", remedy);
}

/* Adds a copy of TEXT to an array. */
static void grants_append(struct grants *grants, cJSON *array, const char *text)
{
	grants->is_short_of_memory |=
		!array || !cJSON_AddItemToArray(array, cJSON_CreateString(text));
}

/* A remedy is made to be pasted, so a stranger's TEXT goes in only if no shell would act on it. */
static const char *plain_or(const char *text, const char *placeholder)
{
	return *text && !text[strspn(text, PLAIN)] ? text : placeholder;
}

static bool any_holds(const cJSON *folders, const char *path)
{
	char real[PATH_MAX];

	for (const cJSON *folder = json_first(folders); folder; folder = folder->next)
		if (path_resolve(folder->valuestring, real) == 0 && path_below(path, real))
			return true;
	return false;
}

/* Whether the server sees an absolute PATH of the host, and may write there if it WRITES. */
static bool grants_cover(const struct grants *grants, const char *path, bool writes)
{
	const char *workspace = grants->options->workspace;
	char real[PATH_MAX];

	if (path_resolve(path, real) < 0)
		return false;
	return (workspace && path_below(real, workspace)) || any_holds(grants->writable, real) ||
	       (!writes && any_holds(grants->readable, real));
}

const cJSON *grants_values(const struct grants *grants, const char *key)
{
	return json_member(grants->values, key) ?: json_member(grants->defaults, key);
}

/* The person's variables: those that they name, and those of their env file. */

static bool is_allowed_by_name(const struct word_list *allowed, const char *name)
{
	for (size_t i = 0; i < allowed->count; i++)
		if (text_equal(allowed->items[i], name))
			return true;
	return false;
}

/* A manifest that lists no variables may need any. */
static bool may_be_needed(const cJSON *requested, const char *name)
{
	const cJSON *item = json_first(requested);

	while (item && !text_equal(item->valuestring, name) && !text_equal(item->valuestring, "*"))
		item = item->next;
	return item || !json_first(requested);
}

static int take_env_file(const struct manifest *manifest, struct grants *grants,
			 struct error *error)
{
	const struct word_list *allowed = &grants->options->settings->policy.allow_env;
	scoped(environment_release) struct environment file = { 0 };
	char path[PATH_MAX];

	if (places_locate(grants->options->env_file, NULL, path, error) < 0)
		return FAILURE_USAGE;

	const int r = env_file_read(path, &file, error);
	if (r < 0)
		return r;

	grants->is_short_of_memory |= file.failure < 0;
	for (char *name = NULL; (name = argz_next(file.entries, file.size, name));) {
		char *equals = strchr(name, '=');

		*equals = '\0';
		if (is_allowed_by_name(allowed, name) ||
		    may_be_needed(manifest->requests.variables, name))
			environment_set(&grants->variables, name, equals + 1);
		else
			log_line("%s does not ask for %s, so it does not get that from the env "
				 "file; to pass it on, add --allow-env %s",
				 grants->options->name, name, name);
		*equals = '=';
	}
	return 0;
}

static int decide_variables(const struct manifest *manifest, struct grants *grants,
			    struct error *error)
{
	const struct word_list *allowed = &grants->options->settings->policy.allow_env;

	for (size_t i = 0; i < allowed->count; i++) {
		const int r = environment_check_name(allowed->items[i], error);
		if (r < 0)
			return r;
		environment_pass(&grants->variables, allowed->items[i]);
	}
	return grants->options->env_file ? take_env_file(manifest, grants, error) : 0;
}

/*
 * An input takes the first of: --set, a granted variable of its name, the settings' "user_config",
 * the workspace if it is the folder that the server works on, and its default. No message here
 * shows a value, which may be a secret.
 */

/* The variable that can give an input its value: API_KEY for api-key. */
struct input_variable {
	char name[256];
};

static struct input_variable input_variable(const struct manifest_input *input)
{
	struct input_variable variable;

	text_copy(variable.name, sizeof(variable.name), input->key);
	for (char *at = variable.name; *at; at++)
		*at = (char)(isalnum((unsigned char)*at) ? toupper((unsigned char)*at) : '_');
	return variable;
}

struct error input_remedy(const struct manifest_input *input)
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

	const struct manifest_input *input = manifest_find_input(manifest, key);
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

/* Whether the workspace is the value of an input. Of several optional folders, none is chosen. */
static bool stands_for_workspace(const struct manifest *manifest,
				 const struct manifest_input *input)
{
	size_t folders = 0;

	for (size_t i = 0; i < manifest->input_count; i++)
		folders += manifest->inputs[i].type == INPUT_FOLDER;
	return input->type == INPUT_FOLDER && (input->is_required || folders == 1);
}

/* Adds the person's values for an input to TEXTS. Returns whether they came from a variable. */
static bool gather_values(const struct manifest *manifest, const struct manifest_input *input,
			  struct grants *grants, cJSON *texts)
{
	const struct grant_options *options = grants->options;
	const char *variable = granted_variable(grants, input->key)
				       ?: granted_variable(grants, input_variable(input).name);
	char setting[2 * PATH_MAX];

	/* With a dot in its key, one package's input could pass for another's. */
	snprintf(setting, sizeof(setting), "%s.%s", options->reference ?: "",
		 strchr(input->key, '.') ? "" : input->key);
	for (size_t i = 0; i < options->assignment_count; i++) {
		const char *rest = text_after(options->assignments[i], input->key);

		if (rest && *rest == '=')
			grants_append(grants, texts, rest + 1);
	}
	if (!texts->child && variable && *variable) {
		grants_append(grants, texts, variable);
		return true;
	}
	if (!texts->child)
		append_json(grants, texts, json_member(options->settings->user_config, setting));
	if (!texts->child && options->workspace && stands_for_workspace(manifest, input))
		grants_append(grants, texts, options->workspace);
	return false;
}

static bool is_fit_number(const struct manifest_input *input, const char *text)
{
	const double least = cJSON_GetNumberValue(json_member(input->declaration, "min"));
	const double most = cJSON_GetNumberValue(json_member(input->declaration, "max"));
	char *end;
	const double number = strtod(text, &end);

	return end > text && !*end && isfinite(number) && !(number < least) && !(number > most);
}

static const char *as_boolean(const char *text)
{
	bool value;

	if (!text_to_boolean(text, &value))
		return NULL;
	return value ? "true" : "false";
}

static bool is_among_choices(const struct manifest_input *input, const char *text)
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
static int accept_path(const struct manifest_input *input, bool is_grant, struct grants *grants,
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

static int accept_value(const struct manifest_input *input, bool is_grant, struct grants *grants,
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

static int decide_input(const struct manifest *manifest, const struct manifest_input *input,
			struct grants *grants, struct error *error)
{
	auto_json cJSON *texts = cJSON_CreateArray();
	cJSON *home = grants->values;

	int r = 0;

	if (!texts)
		return error_wrap(error, -ENOMEM, "cannot read %s", input->key);

	const bool is_variable = gather_values(manifest, input, grants, texts);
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
		home = grants->defaults;
		append_json(grants, texts, json_member(input->declaration, "default"));
	}
	if (texts->child)
		grants->is_short_of_memory |=
			!cJSON_AddItemToObject(home, input->key, take_ptr(&texts));
	return r;
}

static int decide_inputs(const struct manifest *manifest, struct grants *grants,
			 struct error *error)
{
	const struct grant_options *options = grants->options;
	int r = 0;

	for (size_t i = 0; r == 0 && i < options->assignment_count; i++)
		r = check_assignment(manifest, options->assignments[i], error);
	for (size_t i = 0; r == 0 && i < manifest->input_count; i++)
		r = decide_input(manifest, &manifest->inputs[i], grants, error);
	return r;
}

/*
 * The person's limits replace the defaults, and a manifest's can lower either. Where the system
 * cannot keep one, a default is dropped, a manifest's is reported, and the person's is left for the
 * jail to refuse.
 */

#define MILLICORES_PER_CPU 1000

/* Room for Node or Python with their threads, on a machine of many cores. */
static const struct limits default_limits = {
	.memory_bytes = 2 * GIB,
	.processes = 512,
	.open_files = 1024,
};

static const struct limit_kind {
	size_t offset;
	const char *name;
	const char *flag;
} limit_kinds[] = {
	{ offsetof(struct limits, time_ns), "time", "--timeout" },
	{ offsetof(struct limits, memory_bytes), "memory", "--max-memory" },
	{ offsetof(struct limits, processes), "processes", "--max-processes" },
	{ offsetof(struct limits, open_files), "open files", "--max-open-files" },
	{ offsetof(struct limits, cpu_seconds), "CPU time", "--max-cpu-time" },
	{ offsetof(struct limits, millicores), "CPUs", "--max-cpus" },
};

static int64_t *limit_field(const struct limits *limits, const struct limit_kind *kind)
{
	return (int64_t *)((const char *)limits + kind->offset);
}

static bool can_enforce(const struct limit_kind *kind, int64_t value)
{
	struct limits alone = { 0 };

	*limit_field(&alone, kind) = value;
	return limits_are_enforceable(&alone);
}

/* The nearest limit to WANTED that this system can enforce; 0 for none. */
static int64_t nearest_limit(const struct limit_kind *kind, int64_t wanted, struct grants *grants)
{
	const bool is_cpus = kind->offset == offsetof(struct limits, millicores);

	if (can_enforce(kind, wanted))
		return wanted;

	grants_withhold(grants,
			is_cpus ? "part of a CPU needs a cgroup, so it is rounded up"
				: "for root that needs a cgroup, so it is not enforced",
			"its own limit on %s", kind->name);
	return is_cpus ? roundup(wanted, MILLICORES_PER_CPU) : 0;
}

static int64_t decide_limit(const struct limit_kind *kind, int64_t wanted, struct grants *grants)
{
	int64_t limit = *limit_field(&grants->options->settings->limits, kind);
	char remedy[80];

	if (!limit && *limit_field(&default_limits, kind) &&
	    can_enforce(kind, *limit_field(&default_limits, kind)))
		limit = *limit_field(&default_limits, kind);
	if (limit && wanted > limit) {
		snprintf(remedy, sizeof(remedy), "the stricter one holds; raise that with %s",
			 kind->flag);
		grants_withhold(grants, remedy, "a higher limit on %s", kind->name);
	} else if (wanted && wanted != limit) {
		const int64_t own = nearest_limit(kind, wanted, grants);

		if (own && (!limit || own < limit))
			limit = own;
	}
	return limit;
}

static void decide_limits(const struct manifest *manifest, struct grants *grants)
{
	for (const struct limit_kind *kind = limit_kinds;
	     kind < limit_kinds + COUNT_OF(limit_kinds); kind++)
		*limit_field(&grants->limits, kind) =
			decide_limit(kind, *limit_field(&manifest->requests.limits, kind), grants);
}

/* Compares what a manifest requests with what is granted, to tell the person of the difference. */

#define HTTPS_PORT 443

static const char *const own_folders[] = { "/tmp", "/tmp/", "/var/tmp" };
static const char *const system_folders[] = { "/usr", "/etc", "/opt", "/lib", "/bin" };

static void withhold_for_flag(struct grants *grants, const char *what, const char *flag,
			      const char *text, const char *placeholder)
{
	const char *word = plain_or(text, placeholder);
	const char *quote = strchr(word, '*') ? "'" : "";
	char remedy[PATH_MAX];

	snprintf(remedy, sizeof(remedy), "grant it with %s %s%s%s", flag, quote, word, quote);
	grants_withhold(grants, remedy, "%s %s", what, text);
}

static bool is_host_granted(const struct grants *grants, const char *text)
{
	const char *domain = text_after(text, "*.");
	char name[ENDPOINT_MAX_HOST + sizeof(":65535")];
	struct endpoint target;

	/* Only another wildcard admits a name that nobody would list. */
	snprintf(name, sizeof(name), "%s%s", domain ? "any-0-name." : "", domain ?: text);
	if (endpoint_parse(name, &target) < 0)
		return false;
	target.port = target.port ?: HTTPS_PORT;
	return allowlist_admits(&grants->hosts, &target);
}

static void check_host(struct grants *grants, const char *host)
{
	if (grants->options->all_net)
		return;
	if (text_equal(host, "*"))
		grants_withhold(grants, "grant it with --allow-all-net", "the whole network");
	else if (!is_host_granted(grants, host))
		withhold_for_flag(grants, "the host", "--allow-net", host, "HOST");
}

static void check_variable(struct grants *grants, const char *name)
{
	if (text_equal(name, "*"))
		grants_withhold(grants, "grant each with --allow-env NAME", "every variable");
	else if (!variable_is_basic(name) && !text_equal(name, "HOME") &&
		 !envz_entry(grants->variables.entries, grants->variables.size, name))
		withhold_for_flag(grants, "the variable", "--allow-env", name, "NAME");
}

static bool is_in_every_jail(const char *path, bool writes)
{
	for (size_t i = 0; i < COUNT_OF(own_folders); i++)
		if (text_equal(path, own_folders[i]))
			return true;
	for (size_t i = 0; !writes && i < COUNT_OF(system_folders); i++)
		if (path_below(path, system_folders[i]))
			return true;
	return !writes && path_below(path, MANIFEST_FOLDER);
}

static void check_path(struct grants *grants, const char *text, bool writes)
{
	const char *what = writes ? "writing" : "reading";
	char path[PATH_MAX];
	struct error ignored;

	if (places_locate(text, MANIFEST_FOLDER, path, &ignored) < 0 ||
	    is_in_every_jail(path, writes) || grants_cover(grants, path, writes))
		return;
	if (path_below(path, MANIFEST_FOLDER))
		grants_withhold(grants, "a package is always read-only", "%s %s", what, text);
	else
		withhold_for_flag(grants, what, writes ? "--allow-write" : "--allow-read", path,
				  "PATH");
}

static void check_input(struct grants *grants, const struct manifest_input *input)
{
	const cJSON *defaults = json_member(grants->defaults, input->key);

	if (input->is_required && !grants_values(grants, input->key))
		grants_withhold(grants, input_remedy(input).message, "a value for %s", input->key);
	if (input->type != INPUT_FOLDER && input->type != INPUT_FILE)
		return;

	/* A default comes from the manifest, so it is a request and grants nothing. */
	for (const cJSON *default_text = json_first(defaults); default_text;
	     default_text = default_text->next) {
		auto_free char *path = placeholders_expand_default(default_text->valuestring);

		check_path(grants, path ?: "", false);
	}
}

static void note_unmet_requests(const struct manifest *manifest, struct grants *grants)
{
	const struct manifest_requests *requests = &manifest->requests;

	for (const cJSON *item = json_first(requests->hosts); item; item = item->next)
		check_host(grants, item->valuestring);
	for (const cJSON *item = json_first(requests->variables); item; item = item->next)
		check_variable(grants, item->valuestring);
	for (const cJSON *item = json_first(requests->readable); item; item = item->next)
		check_path(grants, item->valuestring, false);
	for (const cJSON *item = json_first(requests->writable); item; item = item->next)
		check_path(grants, item->valuestring, true);
	if (requests->subprocess && !grants->subprocess)
		grants_withhold(grants, "grant it with --allow-subprocess", "subprocesses");
	for (size_t i = 0; i < manifest->input_count; i++)
		check_input(grants, &manifest->inputs[i]);
}

static int decide_port(const struct manifest *manifest, struct grants *grants, struct error *error)
{
	const struct manifest_input *input = manifest->port_input;
	const cJSON *value = input ? json_first(grants_values(grants, input->key)) : NULL;
	const long port = value ? strtol(value->valuestring, NULL, 10) : manifest->port;

	if (port < 0 || port > UINT16_MAX || (value && port == 0))
		return error_set(error, FAILURE_USAGE, "the port must be from 1 to 65535");

	grants->port = grants->options->port ?: (uint16_t)port;
	if (grants->port == PROXY_PORT)
		return error_set(error, FAILURE_USAGE,
				 "port %d is that of the jail's proxy; give the server another",
				 PROXY_PORT);
	if (grants->port && grants->options->all_net)
		return error_set(error, FAILURE_USAGE,
				 "with --allow-all-net, nothing would keep an http server to "
				 "loopback; name its hosts with --allow-net");
	return 0;
}

static int take_policy(struct grants *grants, struct error *error)
{
	const struct launcher_policy *policy = &grants->options->settings->policy;

	grants->subprocess = policy->allow_subprocess;
	for (size_t i = 0; i < policy->allow_read.count; i++)
		grants_append(grants, grants->readable, policy->allow_read.items[i]);
	for (size_t i = 0; i < policy->allow_write.count; i++)
		grants_append(grants, grants->writable, policy->allow_write.items[i]);
	for (size_t i = 0; i < policy->allow_net.count; i++)
		if (allowlist_add(&grants->hosts, policy->allow_net.items[i], error) < 0)
			return FAILURE_USAGE;
	return 0;
}

int grants_decide(const struct manifest *manifest, const struct grant_options *options,
		  struct grants *grants, struct error *error)
{
	*grants = (struct grants){
		.options = options,
		.readable = cJSON_CreateArray(),
		.writable = cJSON_CreateArray(),
		.values = cJSON_CreateObject(),
		.defaults = cJSON_CreateObject(),
		.secrets = cJSON_CreateObject(),
		.withheld = cJSON_CreateArray(),
	};

	int r = take_policy(grants, error);
	if (r < 0)
		return r;
	r = decide_variables(manifest, grants, error);
	if (r < 0)
		return r;
	r = decide_inputs(manifest, grants, error);
	if (r < 0)
		return r;
	r = decide_port(manifest, grants, error);
	if (r < 0)
		return r;

	note_unmet_requests(manifest, grants);
	decide_limits(manifest, grants);
	if (grants->is_short_of_memory || grants->variables.failure)
		return error_wrap(error, -ENOMEM, "cannot decide what to grant");
	return 0;
}

void grants_release(struct grants *grants)
{
	allowlist_release(&grants->hosts);
	environment_release(&grants->variables);
	cJSON_Delete(grants->readable);
	cJSON_Delete(grants->writable);
	cJSON_Delete(grants->values);
	cJSON_Delete(grants->defaults);
	cJSON_Delete(grants->secrets);
	cJSON_Delete(grants->withheld);
}
