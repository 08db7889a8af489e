#include <poll.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "cli/command.h"
#include "cli/output.h"
#include "control/client.h"
#include "shared/fs/path.h"
#include "shared/state/mounts.h"
#include "shared/state/state.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define LOOK_EVERY_MS 100
#define INPUT_ENDED 1

typedef int view_visitor(int connection, void *context);

/* The person may be in a subfolder, so the workspaces above count too. ROOT tells VISIT which. */
static int each_view_around(const struct config *config, char root[static PATH_MAX],
			    view_visitor *visit, void *context)
{
	struct config around = *config;
	char state_folder[PATH_MAX];
	struct error ignored;
	int r = 0;

	around.workspace_root = strcpy(root, config->workspace_root);
	for (; r == 0 && !text_equal(root, "/"); path_pop(root))
		if (state_locate(&around, state_folder, &ignored) == 0)
			r = control_each_guard(state_folder, visit, context);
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

/* False once the question has expired, or its caller has gone. */
static bool await_line(int connection, const struct question_reply *question)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	while (poll(&input, 1, LOOK_EVERY_MS) <= 0) {
		auto_control_reply struct control_reply current = { 0 };

		if (control_question(connection, &current) < 0 || !current.question ||
		    current.question->id != question->id)
			return false;
	}
	return true;
}

static void show(const struct question_reply *question, bool json)
{
	auto_json cJSON *object = json ? question_reply_to_json(question) : NULL;
	auto_free char *line = cJSON_PrintUnformatted(object);

	/* What was typed for an earlier question must not answer this one. */
	tcflush(STDIN_FILENO, TCIFLUSH);
	if (line)
		puts(line);
	else
		printf("%s wants to %s %s (program %s, pid %d)\nAllow [o]nce, for this [r]un, or "
		       "[n]o? ",
		       escaped(question->agent).text, question->op, escaped(question->path).text,
		       escaped(question->program).text, question->pid);
	fflush(stdout);
}

static int put_question(int connection, void *json)
{
	auto_control_reply struct control_reply reply = { 0 };
	enum answer answer = ANSWER_PENDING;
	auto_free char *line = NULL;
	size_t size = 0;

	if (control_question(connection, &reply) < 0 || !reply.question)
		return 0;

	const struct question_reply *question = reply.question;
	while (answer == ANSWER_PENDING) {
		show(question, *(const bool *)json);
		if (!await_line(connection, question))
			break;
		if (getline(&line, &size, stdin) < 0)
			return INPUT_ENDED;
		answer = parse_answer(line);
	}
	if (answer == ANSWER_PENDING || control_answer(connection, question->id, answer) < 0)
		log_line("too late: the open of %s is no longer waiting",
			 escaped(question->path).text);
	return 0;
}

/* What has been piped in is left for the next question. */
static bool input_has_ended(void)
{
	int waiting = 0;

	return poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0) > 0 &&
	       (ioctl(STDIN_FILENO, FIONREAD, &waiting) < 0 || waiting == 0);
}

static enum exit_code answer_questions(const struct config *config, const char *state_folder,
				       bool json)
{
	char root[PATH_MAX];

	setvbuf(stdin, NULL, _IONBF, 0);
	log_line("waiting for questions about %s; Ctrl-C ends this", config->workspace_root);
	while (control_each_guard(state_folder, put_question, &json) != INPUT_ENDED &&
	       each_view_around(config, root, put_question, &json) != INPUT_ENDED &&
	       !input_has_ended())
		poll(NULL, 0, LOOK_EVERY_MS);
	return EXIT_OK;
}

struct path_grant {
	char path[PATH_MAX]; /* absolute */
	char root[PATH_MAX];
	int views;
	int granted;
};

static int grant_in_view(int connection, void *context)
{
	struct path_grant *grant = context;
	const char *path = path_below(grant->path, grant->root);

	grant->views += path != NULL;
	grant->granted += path && control_grant(connection, path) == 0;
	return 0;
}

static enum exit_code grant_path(const struct config *config, const char *typed)
{
	char state_folder[PATH_MAX];
	char joined[PATH_MAX];
	struct path_grant grant = { 0 };
	struct view_mount view;

	if (strpbrk(typed, "*?") && access(typed, F_OK) < 0) {
		log_line("%s: --grant takes one file or folder, not a pattern", typed);
		return EXIT_USAGE;
	}

	/* A relative path that is not in the workspace from here is meant from its root. */
	path_resolve(typed, grant.path);
	if (mounts_find_view(grant.path, &view) > 0) {
		strcpy(grant.root, view.mountpoint);
		state_of_socket(view.control_socket, state_folder);
		control_each_guard(state_folder, grant_in_view, &grant);
	} else {
		if (!path_below(grant.path, config->workspace_root) &&
		    path_from(joined, config->workspace_root, typed) == 0)
			path_resolve(joined, grant.path);
		each_view_around(config, grant.root, grant_in_view, &grant);
	}

	if (grant.views == 0)
		log_line("no run is live in a workspace that holds %s; start one first, or name it "
			 "with --workspace",
			 grant.path);
	else if (grant.granted == 0)
		log_line("%s is not among the askPaths of any live run; wardfs explain says what "
			 "applies",
			 grant.path);
	return grant.granted ? EXIT_OK : EXIT_EXECUTION;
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
	return granted ? grant_path(config, granted)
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
			  "Consent to a file or folder in every live run, and end." },
			{ 0 },
		},
	.run = run,
};
