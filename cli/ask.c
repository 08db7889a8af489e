#include <fcntl.h>
#include <poll.h>
#include <strings.h>
#include <termios.h>

#include "cli/command.h"
#include "shared/base/folder.h"
#include "shared/base/path.h"
#include "shared/base/text.h"
#include "shared/control/client.h"
#include "shared/state/mounts.h"
#include "shared/state/state.h"

#define LOOK_EVERY_MS 100
#define INPUT_ENDED 1

/* Returns 0 to go on to the next view. */
typedef int view_visitor(int connection, void *context);

static int each_view(const char *state_folder, view_visitor *visit, void *context)
{
	auto_listing struct listing listing = { 0 };
	char views[PATH_MAX];
	char socket_path[PATH_MAX];
	struct error ignored;
	int r = 0;

	auto_close const int fd =
		path_join(views, state_folder, STATE_VIEWS) ?: open(views, O_PATH | O_CLOEXEC);
	listing_read(fd, "", &listing);
	for (int i = 0; r == 0 && i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;

		if (!text_ends_with(name, VIEW_SOCKET_SUFFIX) ||
		    path_join(socket_path, views, name) < 0)
			continue;

		auto_close const int connection = control_connect(socket_path, &ignored);
		if (connection >= 0)
			r = visit(connection, context);
	}
	return r;
}

static enum answer parse_answer(const char *line)
{
	static const struct {
		const char *word;
		enum answer answer;
	} words[] = {
		{ "o", ANSWER_ONCE },	    { "once", ANSWER_ONCE }, { "y", ANSWER_ONCE },
		{ "yes", ANSWER_ONCE },	    { "r", ANSWER_RUN },     { "run", ANSWER_RUN },
		{ "this run", ANSWER_RUN }, { "n", ANSWER_NO },	     { "no", ANSWER_NO },
		{ "", ANSWER_NO },
	};
	const char *start = line + strspn(line, " \t");
	size_t length = strlen(start);

	while (length && strchr(" \t\r\n", start[length - 1]))
		length--;
	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (strlen(words[i].word) == length &&
		    strncasecmp(start, words[i].word, length) == 0)
			return words[i].answer;
	return ANSWER_PENDING;
}

static int id_of(const cJSON *question)
{
	return question ? json_member(question, "id")->valueint : 0;
}

/* False once the question has expired, or its caller has gone. */
static bool await_line(int connection, const cJSON *question)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	while (poll(&input, 1, LOOK_EVERY_MS) <= 0) {
		auto_json cJSON *current = NULL;

		if (control_question(connection, &current) < 0 || id_of(current) != id_of(question))
			return false;
	}
	return true;
}

static void show(const cJSON *question, bool json)
{
	auto_free char *line = json ? cJSON_PrintUnformatted(question) : NULL;

	/* What was typed for an earlier question must not answer this one. */
	tcflush(STDIN_FILENO, TCIFLUSH);
	if (line)
		puts(line);
	else
		printf("%s wants to %s %s (program %s, pid %d)\nAllow [o]nce, for this [r]un, or "
		       "[n]o? ",
		       json_string(question, "agent"), json_string(question, "op"),
		       json_string(question, "path"), json_string(question, "program"),
		       json_member(question, "pid")->valueint);
	fflush(stdout);
}

static int put_question(int connection, void *json)
{
	auto_json cJSON *question = NULL;
	enum answer answer = ANSWER_PENDING;
	char line[64];

	if (control_question(connection, &question) < 0 || !question)
		return 0;

	while (answer == ANSWER_PENDING) {
		show(question, *(const bool *)json);
		if (!await_line(connection, question))
			break;
		if (!fgets(line, sizeof(line), stdin))
			return INPUT_ENDED;
		answer = parse_answer(line);
	}
	if (answer == ANSWER_PENDING || control_answer(connection, id_of(question), answer) < 0)
		log_line("too late: the open of %s is no longer waiting",
			 json_string(question, "path"));
	return 0;
}

static enum exit_code answer_questions(const struct config *config, const char *state_folder,
				       bool json)
{
	/* Only a hang-up is awaited here: what has been piped in is for the next question. */
	struct pollfd input = { .fd = STDIN_FILENO };

	setvbuf(stdin, NULL, _IONBF, 0);
	log_line("waiting for questions about %s; Ctrl-C ends this", config->workspace_root);
	while (each_view(state_folder, put_question, &json) != INPUT_ENDED) {
		input.events = POLLIN;
		if (poll(&input, 1, 0) > 0 && !(input.revents & POLLIN))
			break;
		poll(NULL, 0, LOOK_EVERY_MS);
	}
	return EXIT_OK;
}

struct grant {
	const char *path;
	int views;
};

static int grant_in_view(int connection, void *context)
{
	struct grant *grant = context;

	grant->views++;
	return control_grant(connection, grant->path);
}

static enum exit_code grant_path(const struct config *config, const char *state_folder,
				 const char *typed)
{
	const char *root = config->workspace_root;
	char joined[PATH_MAX];
	char path[PATH_MAX];

	const int r = path_from(joined, root, typed) ?: path_resolve(joined, path);
	struct grant grant = { .path = r == 0 ? path_below(path, root) : NULL };
	if (!grant.path) {
		log_line("%s is not in the workspace %s", typed, root);
		return EXIT_USAGE;
	}
	if (each_view(state_folder, grant_in_view, &grant) == 0 && grant.views > 0)
		return EXIT_OK;

	log_line("no run in %s took the grant; start one first, or name its workspace with "
		 "--workspace",
		 root);
	return EXIT_EXECUTION;
}

static enum exit_code run(const struct invocation *invocation)
{
	const char *granted = invocation_option(invocation, "grant");
	auto_config struct config *config = NULL;
	char state_folder[PATH_MAX];
	struct error error;

	if (invocation_load_config(invocation, NULL, &config, &error) < 0 ||
	    state_find(config, state_folder, &error) < 0)
		return command_fail(EXIT_USAGE, &error);
	return granted ? grant_path(config, state_folder, granted)
		       : answer_questions(config, state_folder, invocation->json);
}

const struct command command_ask = {
	.name = "ask",
	.operands = "",
	.summary = "Answer the opens that askPaths holds up: once, for this run, or no",
	.example = "wardfs ask --workspace ~/project",
	.options =
		(const struct command_option[]){
			{ "grant", 0, "PATH",
			  "consent to a file or folder in every live run, and end" },
			{ 0 },
		},
	.run = run,
};
