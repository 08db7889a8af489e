/*
 * The protocol between a jail's caller and its init, and the descriptors that the init starts with.
 */
#pragma once

#include <stdbool.h>

#include "jail/jail.h"

#define INIT_FOLDER JAIL_OWN_FOLDER "/bin"
#define INIT_PROGRAM (INIT_FOLDER "/wardfs")
#define INIT_FLAG "--jail-init"

/* Until the jail is set up, standard error collects complaints, and the command's waits here. */
enum {
	INIT_CHANNEL_FD = 3,
	INIT_STDERR_FD,
};

/* The first message, with a file of the command's variables. */
struct init_setup {
	struct limits limits; /* those that no cgroup keeps */
	bool listens;	      /* for the proxy; the socket goes out with REPORT_READY */
	bool has_overlays;    /* REPORT_NAMESPACE comes first */
	bool steers_node;
	bool shares_terminal;
	bool is_alone;
};

enum order_kind {
	ORDER_BEGIN,
	ORDER_SIGNAL,
	ORDER_TERMINATE,
	ORDER_TAKE_TERMINAL, /* before ORDER_BEGIN, it is taken as the command starts */
};

struct init_order {
	enum order_kind kind;
	int signal;
};

enum report_kind {
	REPORT_NAMESPACE, /* with the jail's mount namespace */
	REPORT_READY,
	REPORT_TERMINAL_SIGNAL, /* the terminal sent this signal to the command's group */
	REPORT_STOPPED,		/* by this signal */
	REPORT_TIMED_OUT,
	REPORT_ENDED, /* with this status */
};

struct init_report {
	enum report_kind kind;
	int value;
};
