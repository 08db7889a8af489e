#include "journal/intent.h"

#include <argz.h>
#include <fcntl.h>
#include <inttypes.h>

#include "shared/fs/file.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define MAX_BYTES (16 * MIB) /* more than a command line holds */

enum word {
	WORD_VERSION,
	WORD_RUN,
	WORD_CHECKPOINT,
	FIXED_WORDS
};

void intent_note(const struct journal *journal, const struct history_query *query,
		 const struct choice *choice)
{
	auto_close const int fd = checked(openat(journal->fd, JOURNAL_INTENT,
						 O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));

	int r = MIN(fd, 0)
			?: checked(dprintf(fd, "%d%c%" PRIu64 "%c%s%c", JOURNAL_VERSION, 0,
					   query->run, 0, query->checkpoint ?: "", 0));
	for (size_t i = 0; r >= 0 && i < choice->count; i++)
		r = file_write_all(fd, choice->paths[i], strlen(choice->paths[i]) + 1);
	if (r < 0)
		intent_forget(journal);
}

void intent_forget(const struct journal *journal)
{
	unlinkat(journal->fd, JOURNAL_INTENT, 0);
}

static bool has_names_aside(const struct history *history)
{
	for (const struct slot *slot = history->slots; slot; slot = slot->next)
		if (slot->now && !slot->was && text_after(slot->name, UNDO_ASIDE_PREFIX))
			return true;
	return false;
}

static int finish(const struct journal *journal, char **words, size_t count,
		  const struct undo_options *options, struct error *error)
{
	const char *checkpoint = words[WORD_CHECKPOINT];
	const struct history_query query = { .run = strtoull(words[WORD_RUN], NULL, 10),
					     .checkpoint = *checkpoint ? checkpoint : NULL,
					     .with_undos = true };
	const struct choice choice = { .paths = words + FIXED_WORDS, .count = count - FIXED_WORDS };
	auto_plan struct plan plan = { 0 };
	uint64_t number = 0;

	int r = plan_make(journal, &query, &choice, &plan, error);
	if (r < 0 || !has_names_aside(plan.history) ||
	    (r = undo_perform(&plan, options, &number, error)) < 0)
		return r;

	log_line("finished a killed undo of run %" PRIu64 ", as run %" PRIu64, query.run, number);
	plan_log_exceptions(&plan);
	return 0;
}

static int follow(const struct journal *journal, const struct undo_options *options,
		  struct error *error)
{
	auto_close const int fd = file_open_beneath(journal->fd, JOURNAL_INTENT, O_RDONLY);
	auto_free char *text = NULL;

	const ssize_t size = fd < 0 ? fd : file_read_all(fd, MAX_BYTES, &text);
	if (size < 0)
		return size == -ENOENT ? 0 : error_wrap(error, (int)size, "cannot read its note");

	/* An undo that was killed before its note was whole had not begun. */
	const size_t count = size && !text[size - 1] ? argz_count(text, (size_t)size) : 0;
	if (count < FIXED_WORDS)
		return 0;

	auto_free char **words = calloc(count + 1, sizeof(*words));
	if (!words)
		return error_wrap(error, -ENOMEM, "cannot read its note");

	argz_extract(text, (size_t)size, words);
	return finish(journal, words, count, options, error);
}

void intent_recover(int journal_fd, const char *state_folder, const struct undo_options *options)
{
	auto_journal struct journal journal = JOURNAL_INIT;
	struct error error;

	if (faccessat(journal_fd, JOURNAL_INTENT, F_OK, 0) < 0 ||
	    journal_load(&journal, state_folder, &error) < 0 || undo_lock(&journal, &error) < 0)
		return;

	if (journal_refresh(&journal, &error) < 0 || follow(&journal, options, &error) < 0)
		log_line("an undo was killed, and cannot be finished: %s; run it again",
			 error.message);
	intent_forget(&journal);
}
