/* The statements that give names their values. */
#pragma once

#include "checks/security/injection/flow.h"

/* Adds what NODE binds, if anything. The region that it opens is in the flow already. */
void binders_note(struct flow *flow, TSNode node, enum form form);

/* Adds the name of a function or class, which belongs outside its region. */
void binders_note_definition(struct flow *flow, TSNode node);
