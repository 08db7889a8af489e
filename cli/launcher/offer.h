/* The options by which a person grants a server something. */
#pragma once

#include "cli/jail_options.h"
#include "launcher/grants/grants.h"

/* The first rows of a command's table of options. */
#define OFFER_REPEATABLE_OPTIONS 5
/* clang-format off */
#define OFFER_OPTIONS \
	{ "allow-net", 0, "HOST", "Admit this host, through a proxy: example.com, *.example.com." }, \
	{ "allow-env", 0, "NAME", "Pass on this variable." }, \
	{ "allow-read", 0, "PATH", "Show this file or folder, read-only." }, \
	{ "allow-write", 0, "PATH", "Show it writable, with no policy, audit or undo." }, \
	{ "set", 0, "KEY=VALUE", "Give one of the server's inputs a value that is no secret." }, \
	{ "env-file", 0, "FILE", "Pass on the variables in this file." }, \
	{ "allow-subprocess", 0, NULL, "Let the server start programs, within its jail." }, \
	{ "allow-all-net", 0, NULL, "Give it this machine's own network, unrecorded." }, \
	{ "port", 0, "N", "The server speaks HTTP on this port; open that on loopback." }, \
	LIMIT_OPTIONS
/* clang-format on */

/* Adds to SETTINGS what the flags grant and limit. The caller gives the offer its other parts. */
int offer_read(const struct invocation *invocation, struct launcher_settings *settings,
	       struct offer *offer, struct error *error);
