/* What is asked of a guard on the person's behalf. An agent's socket answers none of it. */
#pragma once

#include "control/answer.h"
#include "control/client.h"

/* The text of a symbolic link as it is on disk, where a view may show another. */
int control_link_text(int connection, const char *path, char ret_text[static PATH_MAX]);

/* Records that a jail's proxy admitted a host or, with a RULE, refused it. */
int control_record_host(int connection, const char *host_and_port, const char *rule);

/* Marks a point in the journal; -ESRCH if the guard serves another run. */
int control_checkpoint(int connection, uint64_t run, const char *name);

/* The run's number, and what was refused in it. */
int control_summary(int connection, cJSON **ret_summary);

/* The oldest open that waits for the person; NULL if none does. */
int control_question(int connection, cJSON **ret_question);

/* -ETIMEDOUT if that open is no longer waiting. */
int control_answer(int connection, int id, enum answer answer);

int control_grant(int connection, const char *path);
