/* All that checking one file gave. */
#pragma once

#include "checks/checkers.h"
#include "checks/security/secrets.h"

/* A checker, or one part of it, that gave no full answer. */
struct not_run {
	const char *checker;
	const char *program; /* NULL for the in-process part */
	char *reason;	     /* valid UTF-8 on one line */
};

struct check_result {
	struct findings findings;    /* sorted */
	bool has_run[CHECKER_COUNT]; /* some part of it, to its end */
	struct not_run not_run[2 * CHECKER_COUNT];
	size_t not_run_count;
	bool has_syntax_error; /* even if that rule is off */
};

int check_result_add_not_run(struct check_result *result, const char *checker, const char *program,
			     const char *reason);

/* Adds a copy of MORE. */
int check_result_extend(struct check_result *result, const struct check_result *more);

void check_result_clear(struct check_result *result);
#define auto_check_result scoped(check_result_clear)

/*
 * Keeps secrets out of what any checker says. Pyright, for one, quotes a string's value as its
 * type, and cuts a long one short, so a part of a secret is hidden like the whole.
 */

/* Hides a file's SECRETS, and any other that a text gives away by its format, under asterisks. */
int check_result_redact(const struct secrets *secrets, struct check_result *result);
