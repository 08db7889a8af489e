#include "cli/output.h"
#include "cli/team/record.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "team/reserve/claim.h"
#include "team/reserve/ledger.h"

struct target {
	const char *workspace;
	char *const *operands; /* ends with NULL */
	const char *holder;    /* may be NULL */
};

/* TYPED is a pattern as wardfs team shows it, or a path: from the root, or absolute. */
static bool is_meant(const struct reservation *item, const char *workspace, const char *typed)
{
	char bytes[PATH_MAX];
	char name[NAME_MAX + 1];
	char path[PATH_MAX] = "";
	struct error ignored;
	struct claim claim;
	struct trail trail;

	text_copy(bytes, sizeof(bytes), typed);
	const char *rest = path_below(text_unescape(bytes), workspace) ?: bytes;
	while (path_next(&rest, name))
		if (!text_equal(name, "."))
			path_push(path, name);

	if (reservation_is_named(item, path))
		return true;
	if (claim_compile(&claim, item->pattern, &ignored) < 0)
		return false;

	trail_prepare(&trail, path);
	const bool covers = claim_covers(&claim, &trail);
	claim_release(&claim);
	return covers;
}

static bool is_targeted(const struct reservation *item, void *context)
{
	const struct target *target = context;

	if (item->ticket || (target->holder && !text_equal(item->agent, target->holder)))
		return false;
	for (char *const *operand = target->operands; *operand; operand++)
		if (is_meant(item, target->workspace, *operand))
			return true;
	return !*target->operands;
}

static enum exit_code print_broken(const struct reservations *broken, bool json)
{
	if (json) {
		auto_json cJSON *answer = cJSON_CreateObject();

		return desk_print_json(desk_add_reservations(answer, "broken", broken) ? answer
										       : NULL);
	}
	if (broken->count == 0)
		puts("Nothing is reserved.");
	for (size_t i = 0; i < broken->count; i++)
		printf("Broke the reservation of %s by %s.\n",
		       escaped(broken->items[i].pattern).text,
		       escaped(broken->items[i].agent).text);
	return EXIT_OK;
}

static enum exit_code break_targets(const struct desk *desk, struct target *target, bool json)
{
	auto_reservations struct reservations broken = { 0 };

	const int r = desk->reservation_store.page
			      ? ledger_end(&desk->reservation_store, is_targeted, target, &broken)
			      : 0;
	if (r == -ETIMEDOUT) {
		log_line(
			"a stopped wardfs process keeps the reservations locked; resume or end it");
		return EXIT_TIMEOUT;
	}
	if (r < 0) {
		log_line("cannot change the reservations: %s", strerror(-r));
		return EXIT_EXECUTION;
	}
	if (broken.count == 0 && (target->holder || *target->operands)) {
		log_line("no such reservation is held in %s; wardfs team lists those that are",
			 target->workspace);
		return EXIT_USAGE;
	}

	if (broken.count)
		record_broken(desk, &broken);
	return print_broken(&broken, json);
}

static enum exit_code run(const struct invocation *invocation)
{
	const char *holder = invocation_option(invocation, "holder");
	const bool is_selective = holder || invocation->operand_count;
	auto_desk struct desk desk = DESK_INIT;

	if (is_selective == (invocation_option(invocation, "all") != NULL)) {
		log_line("say what to break: patterns, paths or --holder NAME, or else --all");
		return EXIT_USAGE;
	}

	const enum exit_code code =
		desk_open(invocation, &desk) ?: desk_open_reservation_store(&desk);
	if (code != EXIT_OK)
		return code;

	struct target target = { desk.config->workspace_root, invocation->operands, holder };
	return break_targets(&desk, &target, invocation->json);
}

const struct command command_team_break = {
	.name = "team break",
	.operands = "[PATH]...",
	.max_operands = INT_MAX,
	.summary = "End the reservations that have these patterns, or cover these paths",
	.example = "wardfs team break src/parser.c",
	.options =
		(const struct command_option[]){
			{ "holder", 0, "NAME", "Only that agent's; without a path, all of them." },
			{ "all", 0, NULL, "Every reservation of the workspace." },
			{ 0 },
		},
	.run = run,
};
