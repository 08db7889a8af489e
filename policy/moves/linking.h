/* The checks on links that a rename needs too. */
#pragma once

#include "policy/policy.h"

int linking_check_removal(const struct policy *policy, const char *link, struct refusal *refusal);

/* Gives the link at FROM the further name TO. */
int linking_check_arrival(struct policy *policy, const char *from, const char *to,
			  struct refusal *refusal);

/* For a link that moves with FOLDER, and may lead to what has not moved yet. */
int linking_check_passenger(const struct policy *policy, const char *from, const char *to,
			    const char *folder, struct refusal *refusal);

/* Keeps a large file where large files are allowed. */
int linking_check_size(const struct policy *policy, const struct subject *from,
		       const struct subject *to, struct refusal *refusal);
