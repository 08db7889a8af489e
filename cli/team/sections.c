#include "cli/team/sections.h"

#include <uniwidth.h>

#include "shared/text/text.h"

#define MAX_COLUMNS 6
#define GAP 2
#define ELLIPSIS "..."

struct cell {
	char text[2048];
};

/* A longer message is cut. */
#define MESSAGE_BYTES 200

struct column {
	const char *heading;
	const char *key;
	void (*fill)(const cJSON *row, const char *key, struct cell *ret_cell);
};

/* For text that is in the escaped form already. */
static void fill_escaped(const cJSON *row, const char *key, struct cell *ret_cell)
{
	text_copy(ret_cell->text, sizeof(ret_cell->text), json_string(row, key) ?: "-");
}

static void fill_text(const cJSON *row, const char *key, struct cell *ret_cell)
{
	text_escape(json_string(row, key) ?: "-", ret_cell->text, sizeof(ret_cell->text));
}

static void fill_number(const cJSON *row, const char *key, struct cell *ret_cell)
{
	snprintf(ret_cell->text, sizeof(ret_cell->text), "%.0f",
		 cJSON_GetNumberValue(json_member(row, key)));
}

static void fill_flag(const cJSON *row, const char *key, struct cell *ret_cell)
{
	strcpy(ret_cell->text, cJSON_IsTrue(json_member(row, key)) ? "yes" : "no");
}

static void fill_standing(const cJSON *row, const char *key, struct cell *ret_cell)
{
	strcpy(ret_cell->text, json_member(row, key) ? "waits" : "holds");
}

static void fill_recipient(const cJSON *row, const char *key, struct cell *ret_cell)
{
	const char *channel = json_string(row, "channel");

	strcpy(ret_cell->text, channel ? "#" : "");
	text_escape(channel ?: json_string(row, key) ?: "(all)", ret_cell->text + (channel != NULL),
		    sizeof(ret_cell->text) - 1);
}

static void fill_payload(const cJSON *row, const char *key, struct cell *ret_cell)
{
	const cJSON *payload = json_member(row, key);
	auto_free char *text = cJSON_PrintUnformatted(payload);
	char longer[MESSAGE_BYTES + 8];

	if (text)
		cJSON_Minify(text);
	text_escape(text ?: "-", ret_cell->text, MESSAGE_BYTES);
	if (!text_equal(text_escape(text ?: "-", longer, sizeof(longer)), ret_cell->text))
		strcat(ret_cell->text, ELLIPSIS);
}

static const struct section {
	const char *key;
	const char *title;
	struct column columns[MAX_COLUMNS + 1];
} sections[] = {
	{ "views",
	  "Live in this workspace",
	  { { "AGENT", "agent", fill_escaped }, { "VIEWS", "views", fill_number } } },
	{ "reservations",
	  "Reservations",
	  {
		  { "AGENT", "agent", fill_escaped },
		  { "STATE", "waiting", fill_standing },
		  { "PATTERN", "pattern", fill_escaped },
		  { "UNTIL", "expires_at", fill_escaped },
		  { "REASON", "reason", fill_escaped },
	  } },
	{ "projects",
	  "Projects",
	  {
		  { "PROJECT", "project_id", fill_text },
		  { "CREATOR", "created_by", fill_text },
		  { "ARCHIVED", "archived", fill_flag },
		  { "NAME", "name", fill_text },
	  } },
	{ "members",
	  "Members",
	  {
		  { "PROJECT", "project_id", fill_text },
		  { "AGENT", "agent_name", fill_text },
		  { "ROLE", "role", fill_text },
		  { "ONLINE", "online", fill_flag },
		  { "UNREAD", "unread_messages", fill_number },
		  { "WORKSPACE", "workspace", fill_escaped },
	  } },
	{ "messages",
	  "Recent messages",
	  {
		  { "TIME", "created_at", fill_text },
		  { "PROJECT", "project_id", fill_text },
		  { "FROM", "from_agent", fill_text },
		  { "TO", "to_agent", fill_recipient },
		  { "MESSAGE", "payload", fill_payload },
	  } },
};

/* A ROW of NULL is the heading. Returns the width. */
static int fill(const struct column *column, const cJSON *row, struct cell *ret_cell)
{
	if (row)
		column->fill(row, column->key, ret_cell);
	else
		strcpy(ret_cell->text, column->heading);
	return u8_strwidth((const uint8_t *)ret_cell->text, "UTF-8");
}

static void widen(const struct column *columns, const cJSON *row, int widths[static MAX_COLUMNS])
{
	struct cell cell;

	for (size_t i = 0; columns[i].heading; i++) {
		const int width = fill(&columns[i], row, &cell);

		widths[i] = MAX(widths[i], width);
	}
}

static void print_row(const struct column *columns, const cJSON *row,
		      const int widths[static MAX_COLUMNS])
{
	int padding = GAP;
	struct cell cell;

	for (size_t i = 0; columns[i].heading; i++) {
		const int width = fill(&columns[i], row, &cell);

		printf("%*s%s", padding, "", cell.text);
		padding = widths[i] - width + GAP;
	}
	putchar('\n');
}

static void print_table(const struct column *columns, const cJSON *rows)
{
	int widths[MAX_COLUMNS] = { 0 };
	const cJSON *row;

	widen(columns, NULL, widths);
	cJSON_ArrayForEach(row, rows)
		widen(columns, row, widths);

	print_row(columns, NULL, widths);
	cJSON_ArrayForEach(row, rows)
		print_row(columns, row, widths);
}

void sections_print(const cJSON *overview)
{
	bool is_first = true;

	for (const struct section *each = sections; each < sections + COUNT_OF(sections); each++) {
		const cJSON *rows = json_member(overview, each->key);

		if (!cJSON_GetArrayItem(rows, 0))
			continue;
		printf("%s%s:\n", is_first ? "" : "\n", each->title);
		print_table(each->columns, rows);
		is_first = false;
	}
	if (is_first)
		printf("No agent is live in %s, and there is no project.\n",
		       json_string(overview, "workspace"));
}
