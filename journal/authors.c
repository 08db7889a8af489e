/* Attributes changes to agents, by reading their runs' logs as those grow. */
#include "journal/authors.h"

#include <sys/queue.h>

#include "journal/journal.h"
#include "shared/fs/file.h"
#include "shared/fs/path_map.h"
#include "shared/text/text.h"

/* What one run did to one path. */
struct trace {
	struct path_key key;
	uint64_t step; /* the latest */
	bool is_gone;
	int64_t foreign_ns; /* the latest change that the run found there and had not made */
	int64_t emptied_ns; /* when it last took away what was there */
};

struct followed {
	TAILQ_ENTRY(followed) link;
	uint64_t number;
	struct run_log *run; /* open between authors_open and authors_close, unless long ended */
	uint64_t last_step;  /* that has been read, or 0 */
	int64_t ended_ns;    /* once it has ended, a time by which it had */
	struct path_map traces;
};

struct authors {
	int journal_fd;
	int root_fd;
	uint64_t newest; /* the highest number that has been met */
	int64_t since_ns;
	size_t count;
	TAILQ_HEAD(, followed) runs; /* oldest first */
};

static void forget(struct authors *authors, struct followed *followed)
{
	TAILQ_REMOVE(&authors->runs, followed, link);
	authors->count--;
	path_map_clear(&followed->traces);
	free(followed);
}

static void follow(struct authors *authors, uint64_t number)
{
	struct followed *followed;

	TAILQ_FOREACH(followed, &authors->runs, link)
		if (authors->count < AUTHORS_MAX_RUNS || followed->ended_ns)
			break;
	if (followed && authors->count >= AUTHORS_MAX_RUNS)
		forget(authors, followed);

	followed = authors->count < AUTHORS_MAX_RUNS ? calloc(1, sizeof(*followed)) : NULL;
	if (!followed)
		return;
	followed->number = number;
	TAILQ_INSERT_TAIL(&authors->runs, followed, link);
	authors->count++;
}

/* An undo is the person's doing, whatever name it bears. */
static void meet_new_runs(struct authors *authors, bool live_only)
{
	auto_run_numbers struct run_numbers numbers = { 0 };
	struct error ignored;

	journal_list(authors->journal_fd, &numbers, &ignored);
	for (size_t i = 0; i < numbers.count; i++) {
		auto_run_log struct run_log *run = NULL;

		if (numbers.items[i] <= authors->newest ||
		    run_log_open(authors->journal_fd, numbers.items[i], &run, &ignored) < 0)
			continue;
		authors->newest = numbers.items[i];
		if (!run->header->undoes && (run->is_live || !live_only))
			follow(authors, numbers.items[i]);
	}
}

int authors_new(const char *state_folder, int root_fd, struct authors **ret_authors)
{
	struct error ignored;

	auto_close int journal_fd = journal_open(state_folder, false, &ignored);
	if (journal_fd < 0)
		return journal_fd;

	struct authors *authors = malloc(sizeof(*authors));
	if (!authors)
		return -ENOMEM;

	*authors = (struct authors){ .journal_fd = take_fd(&journal_fd),
				     .root_fd = root_fd,
				     .runs = TAILQ_HEAD_INITIALIZER(authors->runs) };
	meet_new_runs(authors, true);
	*ret_authors = authors;
	return 0;
}

void authors_free(struct authors *authors)
{
	for (struct followed *followed = TAILQ_FIRST(&authors->runs), *next; followed;
	     followed = next) {
		next = TAILQ_NEXT(followed, link);
		forget(authors, followed);
	}
	close(authors->journal_fd);
	free(authors);
}

/* A folder's times move with every name in it, so they say nothing. */
static int64_t foreign_time(const struct followed *followed, const struct journal_step *step)
{
	const struct trace *trace = path_map_get(&followed->traces, step->text);
	const struct file_image *left =
		trace ? &run_log_step(followed->run, trace->step)->after : NULL;

	if (step->kind == STEP_CREATE || S_ISDIR(step->before.mode))
		return 0;
	if (left && !trace->is_gone && left->inode == step->before.inode &&
	    image_matches(left, &step->before))
		return trace->foreign_ns;
	return step->before.changed_ns;
}

static void mark(struct followed *followed, const char *path, bool is_gone, int64_t foreign_ns)
{
	const struct journal_step *step = run_log_step(followed->run, followed->last_step);
	struct trace *trace = path_map_put(&followed->traces, path, sizeof(*trace));

	if (!trace)
		return;
	trace->step = followed->last_step;
	trace->is_gone = is_gone;
	trace->foreign_ns = MAX(trace->foreign_ns, foreign_ns);
	if (is_gone || step->kind == STEP_EXCHANGE)
		trace->emptied_ns = step->time_ns;
}

static void take_step(struct followed *followed, const struct journal_step *step)
{
	const bool only_describes = step->kind == STEP_CHECKPOINT ||
				    (step->kind == STEP_CHANGE && S_ISDIR(step->before.mode));

	if (only_describes || step->state != STEP_DONE)
		return;
	if (followed->traces.count >= AUTHORS_MAX_PATHS)
		path_map_clear(&followed->traces);

	const int64_t foreign_ns = foreign_time(followed, step);

	mark(followed, step->text, step->kind == STEP_REMOVE || step->kind == STEP_MOVE,
	     foreign_ns);
	if (*step_path2(step))
		mark(followed, step_path2(step), false, foreign_ns);
}

static void read_on(struct followed *followed)
{
	const struct run_log *run = followed->run;
	const struct journal_step *step =
		followed->last_step ? run_log_step(run, followed->last_step) : NULL;

	while ((step = run_log_next(run, step)) && step->state != STEP_PENDING) {
		followed->last_step = run_log_offset(run, step);
		take_step(followed, step);
	}
}

void authors_open(struct authors *authors, int64_t since_ns)
{
	struct followed *followed;
	struct error ignored;

	authors->since_ns = since_ns;
	meet_new_runs(authors, false);
	TAILQ_FOREACH(followed, &authors->runs, link) {
		if (followed->ended_ns && followed->ended_ns < since_ns)
			continue;

		const int r = run_log_open(authors->journal_fd, followed->number, &followed->run,
					   &ignored);
		if (!followed->ended_ns && (r == -ENOENT || (r == 0 && !followed->run->is_live)))
			followed->ended_ns = clock_wall_ns();
		if (r == 0 && followed->last_step >= followed->run->mapped_bytes)
			run_log_close(take_ptr(&followed->run)); /* it has been cut short */
		if (followed->run)
			read_on(followed);
	}
}

void authors_close(struct authors *authors)
{
	struct followed *followed;

	TAILQ_FOREACH(followed, &authors->runs, link)
		if (followed->run)
			run_log_close(take_ptr(&followed->run));
}

/* A rename moves the ctime too, but leaves the step's image as it was. */
static int64_t latest_time(const struct journal_step *step)
{
	return MAX(step->time_ns, step->after.changed_ns);
}

static bool is_as_left(const struct journal_step *step, const struct stat *status)
{
	const struct file_image now = image_of(status);

	return file_id_matches(image_id(&step->after), status) &&
	       (S_ISDIR(now.mode) ||
		(image_matches(&step->after, &now) && now.changed_ns <= latest_time(step)));
}

/* STATUS is NULL for what is gone. */
static bool is_author(const struct followed *followed, const struct trace *trace,
		      const struct stat *status, int64_t since_ns)
{
	const struct journal_step *step = run_log_step(followed->run, trace->step);

	if (trace->foreign_ns >= since_ns || latest_time(step) < since_ns ||
	    (step->flags & STEP_CONTESTED))
		return false;
	return status ? !trace->is_gone && is_as_left(step, status) : trace->is_gone;
}

const char *authors_find(const struct authors *authors, const char *path,
			 enum authored_change change)
{
	const bool is_gone = change == AUTHORED_REMOVAL;
	const struct followed *followed;
	const char *agent = NULL;
	struct stat status;

	if (!is_gone && file_stat_beneath(authors->root_fd, path, &status) < 0)
		return NULL;

	TAILQ_FOREACH(followed, &authors->runs, link) {
		const struct trace *trace =
			followed->run ? path_map_get(&followed->traces, path) : NULL;

		if (!trace ||
		    (change == AUTHORED_REPLACEMENT && trace->emptied_ns < authors->since_ns) ||
		    !is_author(followed, trace, is_gone ? NULL : &status, authors->since_ns))
			continue;
		if (agent && !text_equal(agent, followed->run->header->agent))
			return NULL;
		agent = followed->run->header->agent;
	}
	return agent;
}
