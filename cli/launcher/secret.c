#include "cli/launcher/secret.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "launcher/failure.h"

static struct termios usual;

static void restore_and_end(int number)
{
	tcsetattr(STDIN_FILENO, TCSANOW, &usual);
	signal(number, SIG_DFL);
	raise(number);
}

static void handle_endings(void (*handler)(int))
{
	signal(SIGINT, handler);
	signal(SIGQUIT, handler);
	signal(SIGTERM, handler);
}

static char *read_unseen(const char *prompt, char *buffer, size_t size)
{
	struct termios quiet = usual;

	quiet.c_lflag = (quiet.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
	handle_endings(restore_and_end);
	tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
	fputs(prompt, stderr);

	char *line = fgets(buffer, (int)size, stdin);

	tcsetattr(STDIN_FILENO, TCSANOW, &usual);
	handle_endings(SIG_DFL);
	return line;
}

int secret_read(const char *prompt, char *buffer, size_t size, struct error *error)
{
	const char *line = tcgetattr(STDIN_FILENO, &usual) == 0 ? read_unseen(prompt, buffer, size)
								: fgets(buffer, (int)size, stdin);
	const size_t length = line ? strcspn(line, "\r\n") : 0;

	if (length == 0)
		return error_set(error, FAILURE_USAGE,
				 "nothing was read; type the secret, or pipe it in");
	if (length == size - 1)
		return error_set(error, FAILURE_USAGE, "the secret is longer than %zu KiB",
				 size / KIB);
	buffer[length] = '\0';
	return 0;
}
