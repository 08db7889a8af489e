#include "run/summary.h"

#include <inttypes.h>

#include "control/client.h"
#include "journal/changes.h"
#include "shared/state/state.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define REFUSALS_SHOWN 5
#define SHELL_SAFE TEXT_ALPHANUMERIC "._-+/:@"

cJSON *summary_collect(const char *control_socket)
{
	struct error ignored;
	auto_close const int connection = control_connect(control_socket, &ignored);
	auto_json cJSON *summary = NULL;

	return connection >= 0 && control_summary(connection, &summary) == 0 ? take_ptr(&summary)
									     : NULL;
}

static bool is_plain_word(const char *text)
{
	return !text[strspn(text, SHELL_SAFE)];
}

/* The texts are in their escaped form. A remedy's PATH becomes the path, ready to be pasted. */
static void print_refusal(const char *path, const char *rule, const char *remedy)
{
	const char *place = strstr(remedy, "PATH");

	fprintf(stderr, "wardfs: refused %s (%s): ", path, rule);
	if (place && is_plain_word(path) && strstr(remedy, "--"))
		fprintf(stderr, "%.*s%s%s\n", (int)(place - remedy), remedy, path,
			place + strlen("PATH"));
	else
		fprintf(stderr, "%s\n", remedy);
}

static void print_refusals(const cJSON *summary, const char *options)
{
	const int count = json_member(summary, "refusedPaths")->valueint;
	const cJSON *row = json_member(summary, "refused")->child;
	int shown = 0;

	for (; row && shown < REFUSALS_SHOWN; row = row->next, shown++) {
		const cJSON *denial = json_member(row, "denial");

		print_refusal(json_string(row, "path"), json_string(denial, "rule"),
			      json_string(denial, "remedy"));
	}
	if (count > shown)
		log_line("refused %d more; see wardfs audit --result denied --run %s",
			 count - shown, options);
}

static void print_paths(const char *what, const struct tally_row *row)
{
	if (row->count == 0)
		return;

	fprintf(stderr, "wardfs: %s", what);
	for (size_t i = 0; i < MIN(row->count, TALLY_PATHS); i++)
		fprintf(stderr, "%s %s", i ? "," : "", row->paths[i]);
	if (row->count > TALLY_PATHS)
		fprintf(stderr, " and %zu more", row->count - TALLY_PATHS);
	fputc('\n', stderr);
}

static void print_changes(const struct run_tally *tally, const char *options)
{
	for (enum tally_kind kind = 0; kind < TALLY_KINDS; kind++)
		print_paths(tally_names[kind], &tally->rows[kind]);
	if (tally->in_git)
		log_line("changed %zu %s in .git", tally->in_git,
			 tally->in_git == 1 ? "path" : "paths");
	print_paths("these can run code if you open their folder as a project:",
		    &tally->running_code);
	if (tally_total(tally) || tally->in_git)
		log_line("see it with: wardfs diff %s; take it back with: wardfs undo %s", options,
			 options);
}

static void write_option(FILE *text, const char *flag, const char *value)
{
	const bool quoted = !is_plain_word(value);

	fprintf(text, " --%s %s", flag, quoted ? "'" : "");
	for (; *value; value++) {
		if (*value == '\'')
			fputs("'\\'", text);
		fputc(*value, text);
	}
	fputs(quoted ? "'" : "", text);
}

/* The run's number, and the options that a command needs to find it from here. */
static char *write_options(const struct config *config, uint64_t run)
{
	const char *state_source = config->sources[SETTING_STATE_DIR];
	char here[PATH_MAX];
	char *options = NULL;
	size_t size;

	FILE *text = open_memstream(&options, &size);
	if (!text)
		return NULL;

	fprintf(text, "%" PRIu64, run);
	if (!getcwd(here, sizeof(here)) || !text_equal(here, config->workspace_root))
		write_option(text, "workspace", config->workspace_root);
	if (!text_equal(state_source, CONFIG_SOURCE_DEFAULT))
		write_option(text, "state-dir", config->state_dir);
	fclose(text);
	return options;
}

void summary_print(const struct config *config, const cJSON *summary, bool main)
{
	char state_folder[PATH_MAX];
	struct run_tally tally;
	struct error error;

	if (!summary) {
		log_line("the guard ended early; wardfs runs lists what it recorded");
		return;
	}

	const uint64_t run = (uint64_t)json_member(summary, "run")->valuedouble;
	auto_free char *options = write_options(config, run);
	if (!options)
		return;

	if (state_locate(config, state_folder, &error) < 0 ||
	    tally_load(state_folder, run, &tally, &error) < 0)
		log_line("%s", error.message);
	else if (main)
		print_changes(&tally, options);
	else if (tally_total(&tally) || tally.in_git)
		log_line("changed the shared git directory; take that back with: wardfs undo %s",
			 options);
	print_refusals(summary, options);
}
