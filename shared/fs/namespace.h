/* Reaching into the Linux namespaces of a process that we started. */
#pragma once

/* Moves a process with one thread into the mount namespace FD, and the user namespace above it. */
int namespace_enter_mounts(int fd);

/* A new TCP socket, close-on-exec, in the network namespace that socket NEIGHBOUR belongs to. */
int namespace_socket(int neighbour, int family);
