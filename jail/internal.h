/* The inside of a jail, which jail.c shares with job.c. */
#pragma once

#include "jail/init.h"
#include "jail/jail.h"
#include "jail/limits.h"
#include "jail/streams.h"

struct jail {
	pid_t bubblewrap; /* 0 once it has been waited for */
	int channel;
	struct streams streams;
	struct cgroup cgroup;
	struct proxy *proxy;
	struct jail_outcome outcome;
	char limits_text[256];
};

/* Sends an order to the init. SIGNAL is for ORDER_SIGNAL. */
int jail_order(struct jail *jail, enum order_kind kind, int signal);

/* Waits for the init's next report. False when the jail has ended. */
bool jail_next_report(struct jail *jail, struct init_report *ret_report);
