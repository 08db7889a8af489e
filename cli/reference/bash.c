/* A function that describes each command, followed by driver.bash, which reads the command line. */
#include "cli/options.h"
#include "cli/reference/offer.h"
#include "cli/reference/reference.h"
#include "shared/base/embedded.h"

extern const struct embedded_file bash_driver[];

static void put_offer(struct offer offer)
{
	static const char *const kinds[] = {
		[OFFER_NOTHING] = "nothing",
		[OFFER_FOLDERS] = "folders",
		[OFFER_FILES] = "files",
		[OFFER_PROGRAM] = "program",
	};

	printf("'%s %s'", kinds[offer.kind], offer.words);
}

static void put_value(const struct command_option *option)
{
	printf(" [--%s]=", option->name);
	put_offer(offer_for_value(option->value));
	if (option->letter) {
		printf(" [-%c]=", option->letter);
		put_offer(offer_for_value(option->value));
	}
}

static void put_command(const struct command *command)
{
	struct options options;

	options_gather(command->options, &options);
	printf("\t'%s')\n\t\toptions='", command->name);
	for (size_t i = 0; i < options.count; i++)
		printf("%s--%s", i ? " " : "", options.rows[i].option.name);
	fputs("'\n\t\tvalues=(", stdout);
	for (size_t i = 0; i < options.count; i++) {
		if (options.rows[i].option.value)
			put_value(&options.rows[i].option);
	}
	fputs(" )\n\t\toperands=", stdout);
	put_offer(offer_for_operands(command));
	puts("\n\t\t;;");
}

void reference_print_bash(void)
{
	fputs("# bash completion for wardfs, printed by: wardfs help bash\n\n"
	      "_wardfs_describe() {\n"
	      "\tcase $1 in\n"
	      "\t'')\n"
	      "\t\toptions='--help --version'\n"
	      "\t\toperands=",
	      stdout);
	put_offer(offer_for_value("COMMAND"));
	puts("\n\t\t;;");
	command_each(put_command);
	printf("\t*) return 1 ;;\n"
	       "\tesac\n"
	       "}\n\n%s",
	       bash_driver->bytes);
}
