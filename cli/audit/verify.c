/* `wardfs audit verify`: checks the hash chain. */
#include <inttypes.h>

#include "audit/chain.h"
#include "audit/database.h"
#include "cli/audit/audit.h"
#include "cli/output.h"
#include "shared/text/log.h"
#include "shared/text/terminal.h"

static const char *const flaw_names[] = {
	[FLAW_NONE] = NULL,	      [FLAW_ALTERED] = "altered",
	[FLAW_MISSING] = "removed",   [FLAW_INSERTED] = "inserted",
	[FLAW_DATABASE] = "database", [FLAW_UNKNOWN_HEAD] = "unknown-head",
};

/* A hash that was pasted, or read from a file, may bring white space along. */
static bool parse_head(const char *text, unsigned char ret_hash[static CHAIN_HASH_BYTES])
{
	char word[sizeof(struct chain_hex)];
	int length = 0;

	return sscanf(text, "%64s %n", word, &length) == 1 && !text[length] &&
	       chain_parse_hash(word, ret_hash);
}

static void show_progress(void *progress, int64_t done, int64_t total)
{
	progress_set(progress, (uint64_t)done, (uint64_t)total);
}

static int verify(struct audit *audit, struct verification *verification, struct error *error)
{
	auto_progress struct progress progress = { 0 };

	const int r = audit_database_open(audit->folder, &audit->store, error);
	if (r == -EBADMSG)
		verification->flaw = FLAW_DATABASE;
	if (r < 0)
		return r;

	verification->on_progress = show_progress;
	verification->context = &progress;
	progress_start(&progress, "verifying the audit");
	return audit_verify(audit->store, verification, error);
}

static bool add_findings(cJSON *answer, const struct verification *found)
{
	return cJSON_AddStringToObject(answer, "head", chain_format_hash(&found->reached).text) &&
	       cJSON_AddNumberToObject(answer, "headId", (double)found->reached.id) &&
	       cJSON_AddNumberToObject(answer, "rows",
				       (double)(found->reached.id - found->cut.id)) &&
	       cJSON_AddNumberToObject(answer, "prunedUpTo", (double)found->cut.id) &&
	       (!found->earlier_head ||
		cJSON_AddNumberToObject(answer, "givenHeadId", (double)found->earlier_head_id));
}

static bool add_flaw(cJSON *answer, const struct verification *found, const char *message)
{
	const bool is_of_row = found->flaw != FLAW_DATABASE && found->flaw != FLAW_UNKNOWN_HEAD;

	return cJSON_AddStringToObject(answer, "flaw", flaw_names[found->flaw]) &&
	       (!is_of_row || cJSON_AddNumberToObject(answer, "id", (double)found->bad_id)) &&
	       json_add_escaped(answer, "message", message);
}

static enum exit_code print_json(const struct verification *found, const struct error *error)
{
	auto_json cJSON *answer = cJSON_CreateObject();
	const bool is_intact = found->flaw == FLAW_NONE;
	const bool is_whole =
		cJSON_AddBoolToObject(answer, "intact", is_intact) &&
		(is_intact ? add_findings(answer, found) : add_flaw(answer, found, error->message));

	if (print_json_line(is_whole ? answer : NULL) < 0)
		return EXIT_EXECUTION;
	return is_intact ? EXIT_OK : EXIT_VALIDATION;
}

static void print_findings(const struct verification *found)
{
	printf("The audit is intact: %" PRId64 " rows", found->reached.id - found->cut.id);
	if (found->cut.id)
		printf(", after %" PRId64 " that were pruned", found->cut.id);
	puts(".");
	if (found->earlier_head)
		printf("The given head is that of row %" PRId64 ".\n", found->earlier_head_id);
	printf("Head: %s\n", chain_format_hash(&found->reached).text);
}

static enum exit_code run(const struct invocation *invocation)
{
	const char *head = invocation_option(invocation, "head");
	unsigned char hash[CHAIN_HASH_BYTES];
	struct verification verification = { .earlier_head = head ? hash : NULL };
	auto_audit struct audit audit = { 0 };
	struct error error;

	if (head && !parse_head(head, hash)) {
		log_line("--head: \"%.80s\" is not a head; give the 64 hexadecimal digits that an "
			 "earlier wardfs audit verify printed",
			 head);
		return EXIT_USAGE;
	}

	const enum exit_code code = audit_locate(invocation, &audit);
	if (code != EXIT_OK)
		return code;

	/* To someone who holds a head, a removed database is tampering. */
	if (!audit_exists(&audit)) {
		audit_explain_absence(&audit);
		return head ? EXIT_VALIDATION : EXIT_USAGE;
	}

	const int r = verify(&audit, &verification, &error);
	if (invocation->json && (r == 0 || verification.flaw != FLAW_NONE))
		return print_json(&verification, &error);
	if (r < 0)
		return audit_fail(r, &error);

	print_findings(&verification);
	return EXIT_OK;
}

const struct command command_audit_verify = {
	.name = "audit verify",
	.summary = "Check that no row was altered, removed or moved, and print the head",
	.example = "wardfs audit verify --head \"$(cat /mnt/safe/head)\"",
	.options =
		(const struct command_option[]){
			{ "head", 0, "HASH", "Also check that the chain holds this earlier head." },
			AUDIT_OPTION_LAUNCHER,
			{ 0 },
		},
	.run = run,
};
