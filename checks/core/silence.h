/* Comments that silence findings: noqa, alone or with the names of rules or ruff's codes. */
#pragma once

#include "checks/core/rule.h"
#include "checks/core/source.h"

/* Looks on the first and last lines of SPAN. */
bool silence_covers(const struct source_file *file, const struct check_rule *rule,
		    struct span span);

/* If not, silence_covers needs no tree. */
bool silence_is_possible(const struct source_file *file);
