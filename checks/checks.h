/*
 * Checking a file's bytes. Nothing here reads or writes the workspace: the caller brings the bytes,
 * and saves what the fixes give. All functions may be called from several threads at once.
 */
#pragma once

#include "checks/result.h"

/* NULL, or in a wardfs that was built without the grammars, why nothing can be checked. */
extern const char *const checks_absence;

/* The settings, and what is remembered between files. */
struct checks {
	const struct config *config;
	struct check_cache *cache;
	struct custom_rules *custom_rules;
};

/* CONFIG must outlive it. This is cheap: grammars and queries wait for their first use. */
int checks_open(const struct config *config, struct checks **ret_checks, struct error *error);
void checks_close(struct checks *checks);
DEFINE_SCOPED(struct checks, checks_close)
#define auto_checks scoped(checks_close_scoped)

/* Compiles the person's own rules, unless they are disabled, and gives the first mistake. */
int checks_verify_rules(struct checks *checks, struct error *error);

/* The built-in or custom rule with this name, or NULL. */
const struct check_rule *checks_find_rule(const struct checks *checks, const char *name);

struct check_request {
	const char *path; /* its name tells the language */
	const char *bytes;
	size_t length;
	struct check_host *host; /* NULL to run only what is in-process */
};

/*
 * Fails only for want of memory, and with -EILSEQ for a binary file whose name is not that of
 * code. Any other trouble, such as a file that is too large, is in the result as "not run".
 */
int checks_run(struct checks *checks, const struct check_request *request,
	       struct check_result *ret_result, struct error *error);

/*
 * Applies every fix, and returns how many findings that removed. If there are none, as in a file
 * with a syntax error, RET_FIXED has no data.
 */
int checks_fix(struct checks *checks, const struct check_request *request, struct bytes *ret_fixed,
	       struct error *error);

/*
 * As checks_run, less what was found in the file's FORMER bytes too. A finding is the same while
 * its rule, its message and the text of its line are, wherever that line has moved.
 */
int checks_run_for_new_findings(struct checks *checks, const struct check_request *request,
				const struct bytes *former, struct check_result *ret_result,
				struct error *error);
