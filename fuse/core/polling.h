/*
 * Whether the serving thread polls for requests or sleeps. Polling spares a wake-up, but between
 * polls the core is offered to others, and one who yields waits out their turns, while a sleeper is
 * woken ahead of them. So a lost core pauses polling: briefly for a passing neighbour such as the
 * audit's committer, and ever longer on a machine that stays busy.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed. */
struct polling {
	int64_t pause_ns;
	int64_t resumes_ns;
	uint64_t gains; /* requests that came since it resumed */
};

bool polling_is_due(const struct polling *polling, int64_t idle_since_ns, int64_t now_ns);

void polling_note_request(struct polling *polling, int64_t now_ns);
void polling_note_yield(struct polling *polling, int64_t before_ns, int64_t after_ns);

/* From Linux 6.12 a short time slice gets a thread woken first, but no larger share of CPU. */
void polling_ask_for_short_turns(void);
