/* Measures the journal, and drops old content and runs to make room. */
#include "journal/budget.h"

#include "journal/journal.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static const char *const spare_folders[] = {
	"node_modules", "site-packages", "vendor", ".venv", "venv",   "__pycache__",
	"build",	"dist",		 "target", "out",   ".cache",
};

bool budget_is_spare(const char *path)
{
	char name[NAME_MAX + 1];

	/* A branch may be called build/x. */
	while (path_next(&path, name) && *path && !text_equal(name, ".git"))
		for (size_t i = 0; i < COUNT_OF(spare_folders); i++)
			if (text_equal(name, spare_folders[i]))
				return true;
	return false;
}

static int64_t bytes_of(const struct run_log *run)
{
	return (int64_t)run->header->end + run->header->kept_bytes + run->header->spare_bytes;
}

struct journal_usage {
	int64_t room;
	int64_t droppable;
	bool for_spare;
};

static int64_t droppable_spare(const struct journal_usage *usage, const struct run_log *run)
{
	return usage->for_spare && run->is_live ? 0 : run->header->spare_bytes;
}

static bool is_droppable(const struct journal_usage *usage, const struct run_log *run)
{
	return !usage->for_spare && !run->is_live && !run->header->open_batches;
}

static void measure(struct journal_usage *usage, struct run_log *run)
{
	usage->room -= bytes_of(run);
	usage->droppable += is_droppable(usage, run) ? bytes_of(run) : droppable_spare(usage, run);
}

static void drop_spare(struct journal_usage *usage, struct run_log *run)
{
	const int64_t bytes = droppable_spare(usage, run);

	if (bytes)
		run_log_drop_spare(run);
	usage->room += bytes;
}

static void drop_run(struct journal_usage *usage, struct run_log *run)
{
	if (is_droppable(usage, run) && run_log_delete(run) == 0)
		usage->room += bytes_of(run);
}

/* Until there is ENOUGH room. A run that this version cannot read is left untouched. */
static void each_run(int journal_fd, const struct run_numbers *numbers, int64_t enough,
		     void (*visit)(struct journal_usage *usage, struct run_log *run),
		     struct journal_usage *usage)
{
	for (size_t i = 0; i < numbers->count && usage->room < enough; i++) {
		auto_run_log struct run_log *run = NULL;
		struct error error;

		if (run_log_open(journal_fd, numbers->items[i], &run, &error) == 0)
			visit(usage, run);
	}
}

int64_t budget_make_room(int journal_fd, int64_t max_bytes, int64_t needed, bool spare)
{
	auto_run_numbers struct run_numbers numbers = { 0 };
	struct journal_usage usage = { .room = MIN(max_bytes, INT64_MAX / 2), .for_spare = spare };
	struct error error;

	const int r = journal_list(journal_fd, &numbers, &error);
	if (r < 0)
		return r;

	each_run(journal_fd, &numbers, INT64_MAX, measure, &usage);
	if (usage.room + usage.droppable >= needed) {
		each_run(journal_fd, &numbers, needed, drop_spare, &usage);
		each_run(journal_fd, &numbers, needed, drop_run, &usage);
	}
	return MAX(usage.room, 0);
}

void budget_forget_idle(int journal_fd, uint64_t ended_number)
{
	auto_run_log struct run_log *run = NULL;
	struct error error;

	if (ended_number > IDLE_RUNS_KEPT &&
	    run_log_open(journal_fd, ended_number - IDLE_RUNS_KEPT, &run, &error) == 0 &&
	    !run_log_next(run, NULL))
		run_log_delete(run);
}
