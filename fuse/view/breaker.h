/* The kernel's switch that fails every request of a view, waiting or yet to come. */
#pragma once

/* Asks the guard nothing. The descriptor stays bound to this view, even once it is gone. */
int breaker_open(int folder_fd, const char *view);

int breaker_trip(int breaker);
