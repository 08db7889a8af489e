#pragma once

/* A new TCP socket, close-on-exec, in the network namespace that socket NEIGHBOUR belongs to. */
int namespace_socket(int neighbour, int family);
