/* The kernel's switch that fails every request of a view, waiting or yet to come. */
#pragma once

/* The number of a view's connection. This asks the guard nothing. */
int breaker_number(int folder_fd, const char *view);

/* Numbers are used again, but the descriptor stays bound to its view even once that is gone. */
int breaker_open(int number);

int breaker_trip(int breaker);
