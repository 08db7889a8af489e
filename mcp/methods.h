/* The protocol's methods. They run on the thread that reads the input, so none may take long. */
#pragma once

#include "mcp/connection.h"

/* An input_handler, whose context is the connection. */
void methods_receive(void *context, const struct input_line *line);
