#include "cli/options.h"

#include <assert.h>

/* The common options that set no setting. */
static const struct command_option frame_options[] = {
	{ .name = OPTION_CONFIG, .value = "FILE", .help = "Read settings from this JSON file." },
	{ .name = OPTION_JSON, .help = "Print the result as JSON." },
	{ .name = OPTION_HELP, .letter = 'h', .help = "Show how to use the command." },
};

static void add(struct options *options, struct command_option option,
		const struct setting *setting)
{
	assert(options->count < OPTIONS_MAX);
	options->rows[options->count++] = (struct known_option){ option, setting };
}

void options_gather(const struct command_option *own, struct options *ret_options)
{
	ret_options->count = 0;
	for (; own && own->name; own++)
		add(ret_options, *own, NULL);
	ret_options->own_count = ret_options->count;

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		const struct command_option option = {
			.name = setting->flag,
			.value = setting->flag_value,
			.help = setting->help,
		};

		if (setting->flag)
			add(ret_options, option, setting);
	}
	for (size_t i = 0; i < COUNT_OF(frame_options); i++)
		add(ret_options, frame_options[i], NULL);
}
