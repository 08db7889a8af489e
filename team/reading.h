/* The ends of the actions whose results have parts, or that can wait. Each fails with an errno. */
#pragma once

#include "team/errand.h"

int reading_project(struct errand *errand);
int reading_status(struct errand *errand);
int reading_resource(struct errand *errand);
int reading_messages(struct errand *errand);
