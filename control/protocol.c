/* The table of the control protocol's operations, and the encoder and decoder that it drives. */
#include "control/protocol.h"

#include <limits.h>
#include <math.h>

#include "shared/config/value.h"
#include "shared/text/text.h"

#define MAX_EXACT_NUMBER ((double)(INT64_C(1) << 53))

enum member_type {
	TYPE_BOOL,
	TYPE_INT,
	TYPE_INT64,
	TYPE_TEXT,  /* travels as it is */
	TYPE_BYTES, /* travels escaped, and is cut to fit PATH_MAX */
	TYPE_SHOWN, /* travels escaped, and stays so */
	TYPE_LIST,  /* of bytes */
	TYPE_JSON,
	TYPE_DENIAL,
	TYPE_STRUCT,
	TYPE_ROWS, /* an array of structs */

	/* These have no key: their own members go straight into the message. */
	TYPE_DOCUMENT,
	TYPE_QUERY,
	TYPE_QUERY_ANSWER,
};

enum presence_rule {
	ALWAYS,	  /* is always sent, but reads as zero or NULL if it is missing */
	IF_SET,	  /* is not sent when zero or NULL */
	REQUIRED, /* a message without it is refused */
};

/* One member of a JSON object, and the field of a struct that holds it. */
struct wire_member {
	const char *key;
	enum member_type type;
	enum presence_rule presence;
	size_t offset;

	/* For TYPE_STRUCT and TYPE_ROWS. */
	const struct wire_member *nested;
	size_t nested_size;
	size_t count_offset;
};

/* These describe a field of the struct that OWNER names, and do not compile if its type differs. */
/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): they take types and field names */
#define AT(field, a) _Generic(((OWNER *)0)->field, a: offsetof(OWNER, field))
#define AT_EITHER(field, a, b) \
	_Generic(((OWNER *)0)->field, a: offsetof(OWNER, field), b: offsetof(OWNER, field))
#define MEMBER(name, kind, at, ...) { .key = name, .type = kind, .offset = at, __VA_ARGS__ }

#define BOOL(key, field, when)   MEMBER(key, TYPE_BOOL, AT(field, bool), .presence = when)
#define INT(key, field, when)    MEMBER(key, TYPE_INT, AT_EITHER(field, int, unsigned), .presence = when)
#define INT64(key, field, when)  MEMBER(key, TYPE_INT64, AT_EITHER(field, int64_t, uint64_t), .presence = when)
#define TEXT(key, field, when)   MEMBER(key, TYPE_TEXT, AT(field, const char *), .presence = when)
#define BYTES(key, field, when)  MEMBER(key, TYPE_BYTES, AT(field, const char *), .presence = when)
#define SHOWN(key, field, when)  MEMBER(key, TYPE_SHOWN, AT(field, const char *), .presence = when)
#define LIST(key, field)         MEMBER(key, TYPE_LIST, AT(field, const struct text_list *), .presence = IF_SET)
#define JSON(key, field)         MEMBER(key, TYPE_JSON, AT(field, const cJSON *), .presence = IF_SET)
#define DENIAL(field)            MEMBER(KEY_DENIAL, TYPE_DENIAL, AT(field, struct denial))
#define WHOLE(kind, field, type) MEMBER("", kind, AT(field, type))
#define STRUCT(key, field, members) \
	MEMBER(key, TYPE_STRUCT, offsetof(OWNER, field), .presence = IF_SET, \
	       .nested = members, .nested_size = sizeof(*((OWNER *)0)->field))
#define ROWS(key, field, count, members) \
	MEMBER(key, TYPE_ROWS, offsetof(OWNER, field), .count_offset = AT(count, size_t), \
	       .nested = members, .nested_size = sizeof(*((OWNER *)0)->field))
/* NOLINTEND(bugprone-macro-parentheses) */

#define MEMBERS(name, ...) static const struct wire_member name[] = { __VA_ARGS__, { 0 } }

#define KEY_OP "op"
#define KEY_ERRNO "errno"
#define KEY_DENIAL "denial"

#define OWNER struct author_question
MEMBERS(author_question_row, BYTES("path", path, ALWAYS), INT("deed", change, ALWAYS));
#undef OWNER

#define OWNER struct author_reply
MEMBERS(author_reply_row, SHOWN("agent", agent, ALWAYS));
#undef OWNER

#define OWNER struct watch_event
MEMBERS(watch_event_row,
	INT("kind", kind, REQUIRED),
	BYTES("path", path, REQUIRED),
	BYTES("old", old_path, ALWAYS),
	BOOL("folder", is_folder, ALWAYS),
	BOOL("replaces", replaces, ALWAYS),
	BOOL("carried", carried, ALWAYS),
	INT64("us", time_us, REQUIRED));
#undef OWNER

#define OWNER struct refused_path
MEMBERS(refused_path_row, SHOWN("path", path, REQUIRED), DENIAL(denial));
#undef OWNER

#define OWNER struct question_reply
MEMBERS(question_members,
	INT("id", id, REQUIRED),
	BYTES("workspace", workspace, ALWAYS),
	BYTES("agent", agent, REQUIRED),
	BYTES("program", program, REQUIRED),
	INT("pid", pid, ALWAYS),
	TEXT("op", op, REQUIRED),
	BYTES("path", path, REQUIRED));
#undef OWNER

#define OWNER struct control_request
MEMBERS(every_request, BYTES("path", path, IF_SET), BOOL("unheeded", wants_no_reply, IF_SET));

#define PATTERNS LIST("patterns", reserve.patterns)
#define TERMS INT("seconds", reserve.seconds, ALWAYS), BYTES("reason", reserve.reason, ALWAYS)
#define OUTCOME INT("result", end.result, ALWAYS), BYTES("code", end.code, IF_SET)

MEMBERS(enter_request, INT("thread", enter.thread, ALWAYS));
MEMBERS(begin_request, BYTES("tool", begin.tool, REQUIRED), BOOL("talk", begin.is_uncounted, IF_SET));
MEMBERS(resume_request, INT64("ticket", resume.ticket, ALWAYS));
MEMBERS(join_request, INT("leader", join.leader, ALWAYS));
MEMBERS(denial_request, BOOL("forget", denial.forgets, IF_SET));
MEMBERS(end_request, OUTCOME, BYTES("rule", end.rule, IF_SET));
MEMBERS(check_request, BOOL("changing", check.is_changing, ALWAYS));
MEMBERS(planned_request,
	INT("change", planned.change, ALWAYS),
	INT("type", planned.type, ALWAYS),
	INT64("size", planned.size, ALWAYS),
	BYTES("to", planned.to, ALWAYS));
MEMBERS(draft_request, TEXT("basis", draft.basis, REQUIRED));
MEMBERS(query_request, WHOLE(TYPE_QUERY, query, const struct index_query *));
MEMBERS(history_request,
	INT("action", history.action, ALWAYS),
	INT("offset", history.offset, ALWAYS),
	BYTES("checkpoint", history.checkpoint, ALWAYS),
	LIST("paths", history.paths));
MEMBERS(checkpoint_request, INT64("run", checkpoint.run, ALWAYS), BYTES("name", checkpoint.name, REQUIRED));
MEMBERS(watch_request, BOOL("recursive", watch.is_recursive, ALWAYS));
MEMBERS(watch_read_request, BOOL("catchUp", watch.catches_up, ALWAYS));
MEMBERS(authors_request,
	ROWS("paths", authors.questions, authors.count, author_question_row),
	INT64("sinceUs", authors.since_us, ALWAYS));
MEMBERS(reserve_request, PATTERNS, TERMS);
MEMBERS(queue_request, PATTERNS, TERMS, INT("waitMs", reserve.wait_ms, ALWAYS));
MEMBERS(release_request, PATTERNS);
MEMBERS(reservations_request, INT("offset", reservations.offset, ALWAYS));
MEMBERS(team_request,
	TEXT("action", team.action, ALWAYS),
	JSON("arguments", team.arguments),
	INT("patience", team.patience, ALWAYS),
	INT64("waited", team.waited_ms, ALWAYS));
MEMBERS(settle_request, INT64("receipt", settle.receipt, REQUIRED), BOOL("taken", settle.were_taken, IF_SET));
MEMBERS(host_request, BYTES("rule", host.rule, ALWAYS));
MEMBERS(answer_request, INT("id", answer.id, ALWAYS), INT("answer", answer.answer, ALWAYS));
MEMBERS(relay_event_request,
	BYTES("event", relay_event.op, REQUIRED),
	BYTES("path2", relay_event.path2, ALWAYS),
	BYTES("rule", relay_event.rule, ALWAYS),
	INT("result", relay_event.result, ALWAYS));
MEMBERS(relay_call_request, BYTES("tool", relay_call.tool, ALWAYS), INT64("number", relay_call.number, ALWAYS));
MEMBERS(relay_end_request, INT64("number", end.number, ALWAYS), OUTCOME);
#undef OWNER

#define OWNER struct control_reply
MEMBERS(denied_reply, DENIAL(denial));

#define TOTAL(when) INT("total", reserve.total, when)
#define FAULT SHOWN("pattern", reserve.faulty_pattern, IF_SET), SHOWN("problem", reserve.problem, IF_SET)

MEMBERS(document_reply, WHOLE(TYPE_DOCUMENT, document, const cJSON *));
MEMBERS(pause_reply, INT64("ticket", pause_ticket, REQUIRED));
MEMBERS(draft_reply, BYTES("name", draft_name, REQUIRED));
MEMBERS(birth_reply, INT64("seconds", birth_seconds, REQUIRED));
MEMBERS(query_reply, WHOLE(TYPE_QUERY_ANSWER, query, struct query_answer *));
MEMBERS(link_reply, BYTES("text", link_text, REQUIRED));
MEMBERS(history_reply,
	SHOWN("checkpoint", history.checkpoint, IF_SET),
	INT("failed", history.failed_count, IF_SET),
	TEXT("text", history.text, REQUIRED),
	INT("lines", history.line_count, ALWAYS),
	INT("next", history.next, IF_SET));
MEMBERS(watch_read_reply,
	ROWS("news", watch.events, watch.count, watch_event_row),
	INT("taken", watch.taken_count, ALWAYS),
	INT("left", watch.left_count, ALWAYS),
	INT("blindness", watch.catch_up_errno, ALWAYS));
MEMBERS(authors_reply, ROWS("authors", authors.rows, authors.count, author_reply_row));
MEMBERS(reserve_reply,
	TEXT("expires_at", reserve.expires_at, IF_SET),
	BOOL("unsettled", reserve.is_unsettled, IF_SET),
	JSON("reserved", reserve.patterns),
	JSON("conflicts", reserve.reservations),
	TOTAL(IF_SET),
	FAULT);
MEMBERS(release_reply, JSON("released", reserve.patterns), TOTAL(IF_SET), FAULT);
MEMBERS(reservations_reply, JSON("reservations", reserve.reservations), TOTAL(ALWAYS));
MEMBERS(team_reply, INT64("receipt", team_receipt, ALWAYS));
MEMBERS(summary_reply,
	ROWS("refused", summary.refused, summary.refused_count, refused_path_row),
	INT64("run", summary.run, REQUIRED),
	INT("refusedPaths", summary.refused_total, ALWAYS));
MEMBERS(question_reply, STRUCT("question", question, question_members));
#undef OWNER

enum asker {
	PERSON, /* not answered on the socket that a jail can reach */
	ANYONE,
};

static const struct control_operation {
	const char *name;
	enum asker asker;
	const struct wire_member *request; /* beside those of every request; may be NULL */
	const struct wire_member *reply;   /* likewise */
} operations[CONTROL_OP_COUNT] = {
	[CONTROL_ENTER]           = { "enter",         ANYONE, enter_request,        NULL },
	[CONTROL_SETTINGS]        = { "settings",      ANYONE, NULL,                 document_reply },
	[CONTROL_CALL_BEGIN]      = { "begin",         ANYONE, begin_request,        NULL },
	[CONTROL_CALL_PAUSE]      = { "pause",         ANYONE, NULL,                 pause_reply },
	[CONTROL_CALL_RESUME]     = { "resume",        ANYONE, resume_request,       NULL },
	[CONTROL_CALL_JOIN]       = { "join",          ANYONE, join_request,         NULL },
	[CONTROL_CALL_DENIAL]     = { "denial",        ANYONE, denial_request,       NULL },
	[CONTROL_CALL_END]        = { "end",           ANYONE, end_request,          NULL },

	[CONTROL_CHECK]           = { "check",         ANYONE, check_request,        NULL },
	[CONTROL_CHECK_PLANNED]   = { "foresee",       ANYONE, planned_request,      NULL },
	[CONTROL_DRAFT]           = { "draft",         ANYONE, draft_request,        draft_reply },
	[CONTROL_BIRTH]           = { "birth",         ANYONE, NULL,                 birth_reply },
	[CONTROL_QUERY]           = { "query",         ANYONE, query_request,        query_reply },
	[CONTROL_EXPLAIN]         = { "explain",       ANYONE, NULL,                 document_reply },
	[CONTROL_LINK_TEXT]       = { "link",          PERSON, NULL,                 link_reply },

	[CONTROL_BATCH_BEGIN]     = { "batch",         ANYONE, NULL,                 NULL },
	[CONTROL_BATCH_COMMIT]    = { "commit",        ANYONE, NULL,                 NULL },
	[CONTROL_BATCH_ROLL_BACK] = { "rollback",      ANYONE, NULL,                 history_reply },
	[CONTROL_HISTORY]         = { "history",       ANYONE, history_request,      history_reply },
	[CONTROL_CHECKPOINT]      = { "checkpoint",    PERSON, checkpoint_request,   NULL },

	[CONTROL_WATCH_ADD]       = { "follow",        ANYONE, watch_request,        NULL },
	[CONTROL_WATCH_REMOVE]    = { "unfollow",      ANYONE, watch_request,        NULL },
	[CONTROL_WATCH_READ]      = { "news",          ANYONE, watch_read_request,   watch_read_reply },
	[CONTROL_WATCH_AUTHORS]   = { "authors",       ANYONE, authors_request,      authors_reply },

	[CONTROL_RESERVE]         = { "reserve",       ANYONE, reserve_request,      reserve_reply },
	[CONTROL_QUEUE]           = { "queue",         ANYONE, queue_request,        NULL },
	[CONTROL_RELEASE]         = { "release",       ANYONE, release_request,      release_reply },
	[CONTROL_RESERVATIONS]    = { "reservations",  ANYONE, reservations_request, reservations_reply },
	[CONTROL_TEAM]            = { "team",          ANYONE, team_request,         team_reply },
	[CONTROL_TEAM_SETTLE]     = { "settle",        ANYONE, settle_request,       NULL },

	[CONTROL_SUMMARY]         = { "summary",       PERSON, NULL,                 summary_reply },
	[CONTROL_UNMOUNTING]      = { "unmounting",    PERSON, NULL,                 NULL },
	[CONTROL_RECORD_HOST]     = { "host",          PERSON, host_request,         NULL },
	[CONTROL_QUESTION]        = { "questions",     PERSON, NULL,                 question_reply },
	[CONTROL_ANSWER]          = { "answer",        PERSON, answer_request,       NULL },
	[CONTROL_GRANT]           = { "grant",         PERSON, NULL,                 NULL },

	[CONTROL_RELAY_EVENT]     = { "relayed-event", PERSON, relay_event_request,  NULL },
	[CONTROL_RELAY_CALL]      = { "relayed-call",  PERSON, relay_call_request,   NULL },
	[CONTROL_RELAY_END]       = { "relayed-end",   PERSON, relay_end_request,    NULL },
};
/* clang-format on */

/* Encoding. Each of these functions gives false or NULL when out of memory. */

static bool encode_members(const struct wire_member *members, const void *owner, cJSON *object);

/* Pointer fields have many types, so they are only ever copied as bytes. */
static void *load_pointer(const void *field)
{
	void *pointer;

	memcpy(&pointer, field, sizeof(pointer));
	return pointer;
}

static void store_pointer(void *field, const void *pointer)
{
	memcpy(field, &pointer, sizeof(pointer));
}

/* Takes over ITEM, which may be NULL. KEY is a literal, or NULL if PARENT is an array. */
static bool adopt(cJSON *parent, const char *key, cJSON *item)
{
	if (key ? cJSON_AddItemToObjectCS(parent, key, item) : cJSON_AddItemToArray(parent, item))
		return true;
	cJSON_Delete(item);
	return false;
}

/* NOLINTBEGIN(misc-no-recursion): the table nests structs one deep, whatever a message holds */
static cJSON *encode_struct(const struct wire_member *members, const void *owner)
{
	auto_json cJSON *object = cJSON_CreateObject();

	return object && encode_members(members, owner, object) ? take_ptr(&object) : NULL;
}

static cJSON *encode_rows(const struct wire_member *member, const char *owner)
{
	const char *rows = load_pointer(owner + member->offset);
	const size_t count = *(const size_t *)(const void *)(owner + member->count_offset);
	auto_json cJSON *array = cJSON_CreateArray();

	for (size_t i = 0; i < count; i++)
		if (!adopt(array, NULL,
			   encode_struct(member->nested, rows + i * member->nested_size)))
			return NULL;
	return take_ptr(&array);
}

static cJSON *encode_list(const struct text_list *list)
{
	auto_json cJSON *array = cJSON_CreateArray();
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];

	TEXT_LIST_EACH(item, list)
		if (!adopt(array, NULL,
			   cJSON_CreateString(text_escape(item, escaped, sizeof(escaped)))))
			return NULL;
	return take_ptr(&array);
}

static bool encode_document(const cJSON *document, cJSON *object)
{
	const cJSON *item;

	cJSON_ArrayForEach(item, document) {
		auto_json cJSON *copy = cJSON_Duplicate(item, true);

		if (!cJSON_AddItemToObject(object, item->string, copy))
			return false;
		take_ptr(&copy);
	}
	return true;
}

static bool is_set(enum member_type type, const void *field)
{
	switch (type) {
	case TYPE_BOOL:
		return *(const bool *)field;
	case TYPE_INT:
		return *(const int *)field;
	case TYPE_INT64:
		return *(const int64_t *)field;
	default:
		return load_pointer(field);
	}
}

static bool encode_member(const struct wire_member *member, const void *owner, cJSON *object)
{
	const void *field = (const char *)owner + member->offset;
	const char *key = member->key;

	if (member->presence == IF_SET && !is_set(member->type, field))
		return true;

	switch (member->type) {
	case TYPE_BOOL:
		return adopt(object, key, cJSON_CreateBool(*(const bool *)field));
	case TYPE_INT:
		return adopt(object, key, cJSON_CreateNumber(*(const int *)field));
	case TYPE_INT64:
		return adopt(object, key, cJSON_CreateNumber((double)*(const int64_t *)field));
	case TYPE_TEXT:
		return adopt(object, key, cJSON_CreateString(load_pointer(field)));
	case TYPE_BYTES:
	case TYPE_SHOWN:
		return json_add_escaped(object, key, load_pointer(field));
	case TYPE_LIST:
		return adopt(object, key, encode_list(load_pointer(field)));
	case TYPE_JSON:
		return adopt(object, key, cJSON_Duplicate(load_pointer(field), true));
	case TYPE_DENIAL:
		return denial_to_json(object, key, field);
	case TYPE_STRUCT:
		return adopt(object, key, encode_struct(member->nested, load_pointer(field)));
	case TYPE_ROWS:
		return adopt(object, key, encode_rows(member, owner));
	case TYPE_DOCUMENT:
		return encode_document(load_pointer(field), object);
	case TYPE_QUERY:
		return query_to_json(load_pointer(field), object) == 0;
	case TYPE_QUERY_ANSWER:
		return query_answer_to_json(load_pointer(field), object) == 0;
	}
	return false;
}

static bool encode_members(const struct wire_member *members, const void *owner, cJSON *object)
{
	for (const struct wire_member *member = members; member && member->key; member++)
		if (!encode_member(member, owner, object))
			return false;
	return true;
}
/* NOLINTEND(misc-no-recursion) */

cJSON *control_request_encode(const struct control_request *request)
{
	const struct control_operation *operation = &operations[request->op];
	auto_json cJSON *message = encode_struct(operation->request, request);

	if (!adopt(message, KEY_OP, cJSON_CreateStringReference(operation->name)) ||
	    !encode_members(every_request, request, message))
		return NULL;
	return take_ptr(&message);
}

cJSON *control_reply_encode(enum control_op op, const struct control_reply *reply)
{
	return encode_struct(reply->is_denied ? denied_reply : operations[op].reply, reply);
}

cJSON *control_failure_encode(int negative_errno)
{
	auto_json cJSON *message = cJSON_CreateObject();

	return cJSON_AddNumberToObject(message, KEY_ERRNO, -negative_errno) ? take_ptr(&message)
									    : NULL;
}

cJSON *question_reply_to_json(const struct question_reply *question)
{
	return encode_struct(question_members, question);
}

/* Decoding, into zeroed structs. Texts are unescaped in place, and stay in the message. */

static int decode_members(const struct wire_member *members, cJSON *object, void *owner,
			  struct control_storage *storage);

/* Allocates the message's one block, zeroed, and points FIELD at it. */
static void *allocate(struct control_storage *storage, void *field, size_t count, size_t size)
{
	assert(!storage->block);
	storage->block = calloc(MAX(count, 1), size);
	store_pointer(field, storage->block);
	return storage->block;
}

static const char *decode_bytes(char *escaped)
{
	char *bytes = text_unescape(escaped);

	bytes[strnlen(bytes, PATH_MAX - 1)] = '\0';
	return bytes;
}

static int decode_list(const cJSON *array, void *field, struct control_storage *storage)
{
	const cJSON *item;
	size_t size = 0;

	cJSON_ArrayForEach(item, array) {
		if (!cJSON_IsString(item))
			return -EINVAL;
		size += strlen(decode_bytes(item->valuestring)) + 1;
	}

	struct text_list *list = allocate(storage, field, 1, sizeof(*list) + size);
	if (!list)
		return -ENOMEM;

	char *end = (char *)(list + 1);
	*list = (struct text_list){ .items = size ? end : NULL, .size = size };
	cJSON_ArrayForEach(item, array)
		end = stpcpy(end, item->valuestring) + 1;
	return 0;
}

/* NOLINTBEGIN(misc-no-recursion): the table nests structs one deep, whatever a message holds */
static int decode_rows(const struct wire_member *member, const cJSON *array, char *owner,
		       struct control_storage *storage)
{
	const size_t count = (size_t)cJSON_GetArraySize(array);
	cJSON *item;

	char *row = allocate(storage, owner + member->offset, count, member->nested_size);
	if (!row)
		return -ENOMEM;

	cJSON_ArrayForEach(item, array) {
		const int r = decode_members(member->nested, item, row, storage);
		if (r < 0)
			return r;
		row += member->nested_size;
	}
	*(size_t *)(void *)(owner + member->count_offset) = count;
	return 0;
}

static int decode_value(const struct wire_member *member, cJSON *value, void *owner,
			struct control_storage *storage)
{
	void *field = (char *)owner + member->offset;

	switch (member->type) {
	case TYPE_BOOL:
		*(bool *)field = cJSON_IsTrue(value);
		return 0;
	case TYPE_INT:
		*(int *)field = value->valueint;
		return 0;
	case TYPE_INT64:
		*(int64_t *)field = (int64_t)fmax(fmin(value->valuedouble, MAX_EXACT_NUMBER),
						  -MAX_EXACT_NUMBER);
		return 0;
	case TYPE_TEXT:
	case TYPE_SHOWN:
		store_pointer(field, value->valuestring);
		return 0;
	case TYPE_BYTES:
		store_pointer(field, decode_bytes(value->valuestring));
		return 0;
	case TYPE_LIST:
		return decode_list(value, field, storage);
	case TYPE_JSON:
	case TYPE_DOCUMENT:
		store_pointer(field, value);
		return 0;
	case TYPE_DENIAL:
		denial_from_json(value, field);
		return 0;
	case TYPE_STRUCT:
		if (!allocate(storage, field, 1, member->nested_size))
			return -ENOMEM;
		return decode_members(member->nested, value, storage->block, storage);
	case TYPE_ROWS:
		return decode_rows(member, value, owner, storage);
	case TYPE_QUERY:
		if (!allocate(storage, field, 1, sizeof(struct index_query)))
			return -ENOMEM;
		return query_from_json(value, storage->block);
	case TYPE_QUERY_ANSWER:
		if (!allocate(storage, field, 1, sizeof(struct query_answer)))
			return -ENOMEM;
		query_answer_from_json(value, storage->block);
		return 0;
	}
	return -EINVAL;
}

/* NULL if it is missing, or is no number or string where one belongs. */
static cJSON *find_value(const struct wire_member *member, cJSON *object)
{
	cJSON *value = *member->key ? (cJSON *)json_member(object, member->key) : object;

	switch (member->type) {
	case TYPE_INT:
	case TYPE_INT64:
		if (!cJSON_IsNumber(value))
			return NULL;
		if (member->presence == REQUIRED && fabs(value->valuedouble) > MAX_EXACT_NUMBER)
			return NULL;
		return value;
	case TYPE_TEXT:
	case TYPE_BYTES:
	case TYPE_SHOWN:
		return cJSON_IsString(value) ? value : NULL;
	default:
		return value;
	}
}

static int decode_members(const struct wire_member *members, cJSON *object, void *owner,
			  struct control_storage *storage)
{
	for (const struct wire_member *member = members; member && member->key; member++) {
		cJSON *value = find_value(member, object);

		if (!value && member->presence == REQUIRED)
			return -EINVAL;
		if (!value)
			continue;

		const int r = decode_value(member, value, owner, storage);
		if (r < 0)
			return r;
	}
	return 0;
}
/* NOLINTEND(misc-no-recursion) */

int control_request_decode(cJSON *message, bool is_from_agent, struct control_request *ret_request)
{
	const char *name = json_string(message, KEY_OP) ?: "";
	enum control_op op = 0;

	memset(ret_request, 0, sizeof(*ret_request));
	ret_request->storage.message = message;

	const int r = decode_members(every_request, message, ret_request, &ret_request->storage);
	if (r < 0)
		return r;

	while (op < CONTROL_OP_COUNT && !text_equal(operations[op].name, name))
		op++;
	if (op == CONTROL_OP_COUNT)
		return -EOPNOTSUPP;
	if (is_from_agent && operations[op].asker != ANYONE)
		return -EPERM;

	ret_request->op = op;
	return decode_members(operations[op].request, message, ret_request, &ret_request->storage);
}

int control_failure_of(const cJSON *message)
{
	const cJSON *failure = json_member(message, KEY_ERRNO);

	return cJSON_IsNumber(failure) ? -failure->valueint : 0;
}

int control_reply_decode(enum control_op op, cJSON *message, struct control_reply *reply)
{
	control_reply_release(reply);
	reply->storage.message = message;

	int r = control_failure_of(message);
	if (r < 0)
		return r;

	reply->is_denied = json_member(message, KEY_DENIAL);
	r = decode_members(reply->is_denied ? denied_reply : operations[op].reply, message, reply,
			   &reply->storage);
	return r == -EINVAL ? -EPROTO : r;
}

static void storage_release(struct control_storage *storage)
{
	cJSON_Delete(take_ptr(&storage->message));
	free(take_ptr(&storage->block));
}

void control_request_release(struct control_request *request)
{
	storage_release(&request->storage);
}

void control_reply_release(struct control_reply *reply)
{
	storage_release(&reply->storage);
	memset(reply, 0, sizeof(*reply));
}

/* The settings travel under their own keys, in the form of the config file. */

static const enum setting_id server_settings[] = {
	SETTING_READ_ONLY,
	SETTING_MAX_BATCH_SIZE,
	SETTING_REQUIRE_CONFIRMATION,
	SETTING_CHECK_ON_WRITE,
	SETTING_DISABLED_RULES,
	SETTING_ERROR_RULES,
	SETTING_WARNING_RULES,
	SETTING_INFO_RULES,
	SETTING_RULE_FILES,
	SETTING_COVERAGE_THRESHOLD,
	SETTING_PYRIGHT_TIMEOUT_SECONDS,
	SETTING_PYTEST_TIMEOUT_SECONDS,
	SETTING_MAX_CHECKER_MEMORY_BYTES,
};

static cJSON *encode_setting(const struct config *config, const struct setting *setting)
{
	if (setting->type != VALUE_LIST)
		return value_from_number(setting, field_number(config, setting));

	const struct config_list *list = field_list(config, setting);
	auto_json cJSON *items = cJSON_CreateArray();

	for (size_t i = 0; i < list->count; i++)
		if (!adopt(items, NULL, cJSON_CreateString(list->items[i].text)))
			return NULL;
	return take_ptr(&items);
}

cJSON *control_settings_encode(const struct config *config)
{
	auto_json cJSON *document = cJSON_CreateObject();

	for (size_t i = 0; i < COUNT_OF(server_settings); i++) {
		const struct setting *setting = &settings[server_settings[i]];

		if (!adopt(document, setting->key, encode_setting(config, setting)))
			return NULL;
	}
	return take_ptr(&document);
}

int control_settings_decode(const cJSON *document, struct config *config, struct error *error)
{
	static const struct value_source source = { .name = "the settings of wardfs run" };

	for (size_t i = 0; i < COUNT_OF(server_settings); i++) {
		const struct setting *setting = &settings[server_settings[i]];

		if (setting->id == SETTING_READ_ONLY && config->read_only)
			continue;

		const int r = field_set(config, setting, json_member(document, setting->key),
					&source, error);
		if (r < 0)
			return r;
	}
	return 0;
}
