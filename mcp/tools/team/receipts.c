/* Remembers which call delivered which messages, so that a cancellation can undo that. */
#include "mcp/tools/team/receipts.h"

#include "control/client.h"
#include "shared/base/clock.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

/* Some clients cancel every call of a turn that is interrupted, even those answered long ago. */
#define KEPT_NS (10 * NS_PER_SECOND)

static void settle(const struct call *call, bool was_written)
{
	if (was_written)
		control_team_confirm(call->control, call->receipt);
	else
		control_team_give_back(call->control, call->receipt);
}

int receipts_keep(struct call *call, int64_t receipt)
{
	struct receipts *receipts = call->receipts;
	HOLD(&receipts->lock);
	struct kept_receipt *place = &receipts->kept[receipts->count++ % RECEIPTS_KEPT];

	call->settle = settle;
	call->receipt = receipt;
	free(place->request_id);
	*place = (struct kept_receipt){ strdup(call->request.id.text), receipt,
					clock_monotonic_ns() + KEPT_NS };
	return place->request_id ? 0 : -ENOMEM;
}

/* 0 if there is none. */
static int64_t take(struct receipts *receipts, const struct rpc_id *id)
{
	HOLD(&receipts->lock);

	for (size_t age = 1; age <= MIN(receipts->count, RECEIPTS_KEPT); age++) {
		struct kept_receipt *kept =
			&receipts->kept[(receipts->count - age) % RECEIPTS_KEPT];

		if (kept->request_id && text_equal(kept->request_id, id->text)) {
			free(take_ptr(&kept->request_id));
			return clock_monotonic_ns() < kept->expires_ns ? kept->receipt : 0;
		}
	}
	return 0;
}

void receipts_cancel(struct receipts *receipts, const struct workspace_view *view,
		     const struct rpc_id *id)
{
	const int64_t receipt = take(receipts, id);
	struct error ignored;

	if (!receipt)
		return;

	auto_close const int connection = control_connect(view->control_socket, &ignored);
	const int r = connection < 0 ? connection : control_team_give_back(connection, receipt);
	if (r < 0)
		log_line("cannot put back the messages of a cancelled call: %s", strerror(-r));
}

void receipts_release(struct receipts *receipts)
{
	for (size_t i = 0; i < RECEIPTS_KEPT; i++)
		free(receipts->kept[i].request_id);
}
