/* Finding, storing and removing logins. */
#include "launcher/registry/login.h"

#include <ctype.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <sys/file.h>

#include "audit/period.h"
#include "launcher/document.h"
#include "launcher/failure.h"
#include "shared/base/clock.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define FORMAT 1
#define DRAFT LAUNCHER_LOGINS ".new"
#define MAX_LIFE_SECONDS (INT64_C(100) * 365 * 24 * 3600)

#define SPACES " \t\r\n"
#define TELLING_BYTES 6

static const char *const kinds[] = { "Bearer", "Token", "Basic" };

struct login_token {
	const char *kind;
	char secret[LOGIN_MAX_BYTES];
};

/* No message repeats the text. SOURCE says where it came from. */
static int parse_token(const char *text, const char *source, struct login_token *ret_token,
		       struct error *error)
{
	text = text_after(text, TEXT_BOM) ?: text;
	text += strspn(text, SPACES);
	ret_token->kind = strchr(text, ':') ? "Token" : "Bearer";
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		const size_t length = strlen(kinds[i]);

		if (strncasecmp(text, kinds[i], length) == 0 && text[length] == ' ') {
			ret_token->kind = kinds[i];
			text += length + strspn(text + length, SPACES);
			break;
		}
	}

	size_t length = 0;

	while (isgraph((unsigned char)text[length]))
		length++;
	if (!length || length >= LOGIN_MAX_BYTES || text[length + strspn(text + length, SPACES)])
		return error_set(error, FAILURE_USAGE,
				 "%s must be one word of ASCII, shorter than 16 KiB", source);
	text_copy(ret_token->secret, length + 1, text);
	return 0;
}

/* KIND is NULL or what a file says; only a known one is sent. */
static int authorize(struct login *login, const char *kind, const char *text, const char *source,
		     struct error *error)
{
	struct login_token token;

	const int r = parse_token(text, source, &token, error);
	if (r < 0)
		return r;
	for (size_t i = 0; kind && i < COUNT_OF(kinds); i++) {
		if (strcasecmp(kind, kinds[i]) == 0)
			token.kind = kinds[i];
	}
	if (asprintf(&login->authorization, "%s %s", token.kind, token.secret) >= 0)
		return 0;

	login->authorization = NULL;
	return error_wrap(error, -ENOMEM, "cannot read the login");
}

/* Gives the list of logins: empty if there is no file, and left NULL if it is not ours. */
static int read_logins(const char *file, cJSON **ret_logins, struct error *error)
{
	auto_json cJSON *document = NULL;
	struct error ignored; /* it could quote the file */

	const int r = document_read(AT_FDCWD, file, &document, &ignored);
	if (r == -ENOENT) {
		*ret_logins = cJSON_CreateArray();
		return *ret_logins ? 0 : error_wrap(error, -ENOMEM, "cannot read %s", file);
	}
	if (r == -EACCES)
		return error_wrap(error, r, "cannot read %s", file);
	if (document_count(document, "format") > FORMAT)
		return error_set(error, FAILURE_USAGE, "%s is from a newer wardfs; update this one",
				 file);
	if (cJSON_IsArray(json_member(document, "logins")))
		*ret_logins = cJSON_DetachItemFromObjectCaseSensitive(document, "logins");
	return 0;
}

static cJSON *login_for(const cJSON *logins, const char *registry)
{
	cJSON *login;

	cJSON_ArrayForEach(login, logins) {
		if (!registry || text_equal(json_string(login, "registry") ?: "", registry))
			break;
	}
	return login;
}

/* As the settings spell it, a registry has no final slash and its host is in lower case. */
static bool is_spelling_of(const char *text, const char *registry)
{
	const size_t length = strlen(registry);

	return strncasecmp(text, registry, length) == 0 &&
	       !text[length + strspn(text + length, "/")];
}

/* Another launcher's login, if it is for REGISTRY or that is NULL. */
static cJSON *read_inherited(const struct launcher_settings *settings, const char *registry,
			     char ret_file[static PATH_MAX])
{
	auto_json cJSON *login = NULL;
	struct error ignored;

	if (path_join(ret_file, settings->cache_dir, LAUNCHER_LOGINS) == 0)
		document_read(AT_FDCWD, ret_file, &login, &ignored);

	const char *owner = json_string(login, "registry");

	if (!owner || !json_string(login, "access_token") ||
	    (registry && !is_spelling_of(owner, registry)))
		return NULL;
	return take_ptr(&login);
}

/*
 * An expiry that cannot be read, such as Go's year 1 for none, is left for the registry to judge.
 */
static bool has_expired(const cJSON *login)
{
	const char *expiry = json_string(login, "expires_at");
	const int64_t now_ms = clock_wall_ns() / NS_PER_MS;
	struct period period;
	struct error ignored;

	return expiry && period_parse(expiry, now_ms, &period, &ignored) == 0 &&
	       period.first_ms <= now_ms;
}

static struct iso_time time_text(time_t seconds)
{
	return clock_format((struct timespec){ .tv_sec = seconds });
}

int login_find(const struct launcher_settings *settings, const char *registry, bool takes_variable,
	       struct login *ret_login, struct error *error)
{
	const char *variable = getenv(LOGIN_VARIABLE) ?: "";
	auto_json cJSON *logins = NULL;
	char file[PATH_MAX];

	*ret_login = (struct login){
		.is_from_variable = takes_variable && *variable &&
				    text_equal(settings->token_registry ?: registry, registry),
	};
	if (ret_login->is_from_variable)
		return authorize(ret_login, NULL, variable, LOGIN_VARIABLE, error);

	const int r = read_logins(settings->login_file, &logins, error);
	auto_json cJSON *inherited = read_inherited(settings, registry, file);
	const cJSON *login = login_for(logins, registry) ?: inherited;

	ret_login->has_expired = has_expired(login);
	if (r < 0 || !login || ret_login->has_expired)
		return r;
	return authorize(ret_login, json_string(login, "token_type"),
			 json_string(login, "access_token") ?: "", "the stored token", error);
}

bool login_shows_in(const struct login *login, const char *text)
{
	const char *secret = login->authorization ? strchr(login->authorization, ' ') + 1 : "";
	const size_t length = strlen(secret);
	const size_t telling = MIN(length, TELLING_BYTES);

	for (size_t at = 0; length && at + telling <= length; at++) {
		if (memmem(text, strlen(text), secret + at, telling))
			return true;
	}
	return false;
}

/*
 * Not file_replace: the draft holds secrets, so it has a fixed name that the next logout removes.
 */
static int write_logins(int folder_fd, const char *name, cJSON *logins)
{
	auto_json cJSON *document = cJSON_CreateObject();

	unlinkat(folder_fd, DRAFT, 0);
	if (!logins->child)
		return unlinkat(folder_fd, name, 0) < 0 && errno != ENOENT ? last_error() : 0;
	if (!cJSON_AddNumberToObject(document, "format", FORMAT) ||
	    !cJSON_AddItemReferenceToObject(document, "logins", logins))
		return -ENOMEM;

	const int r = document_write(folder_fd, DRAFT, document);
	if (r < 0)
		return r;
	auto_close const int fd = checked(openat(folder_fd, DRAFT, O_RDONLY | O_CLOEXEC));

	if (fd < 0)
		return fd;
	if (fsync(fd) < 0)
		return last_error();
	return checked(renameat(folder_fd, DRAFT, folder_fd, name));
}

/* Takes out the logins for REGISTRY, and returns their count. ADDED may be NULL. */
static int replace_logins(const char *file, const char *registry, cJSON *added, struct error *error)
{
	auto_json cJSON *logins = NULL;
	char folder[PATH_MAX];
	int count = 0;

	text_copy(folder, sizeof(folder), file);
	path_pop(folder);

	int r = folder_make_all(AT_FDCWD, folder, 0700);
	auto_close const int fd = r < 0 ? r : checked(open(folder, O_RDONLY | O_CLOEXEC));

	r = fd < 0 ? fd : checked(flock(fd, LOCK_EX));
	if (r < 0)
		return error_wrap(error, r, "cannot write in %s", folder);
	if ((r = read_logins(file, &logins, error)) < 0)
		return r;
	if (!logins)
		return error_set(error, FAILURE_USAGE,
				 "%s holds no logins of wardfs; move it away, and log in again",
				 file);

	for (cJSON *login; (login = login_for(logins, registry)); count++)
		cJSON_Delete(cJSON_DetachItemViaPointer(logins, login));
	r = added && !cJSON_AddItemReferenceToArray(logins, added)
		    ? -ENOMEM
		    : write_logins(fd, path_name(file), logins);
	unlinkat(fd, DRAFT, 0); /* left by a failure */
	return r < 0 ? error_wrap(error, r, "cannot write %s", file) : count;
}

int login_store(const struct launcher_settings *settings, const char *registry, const char *token,
		time_t expiry, struct error *error)
{
	auto_json cJSON *login = cJSON_CreateObject();
	struct login_token parsed;

	const int r = parse_token(token, "the token", &parsed, error);
	if (r < 0)
		return r;
	if (!cJSON_AddStringToObject(login, "registry", registry) ||
	    !cJSON_AddStringToObject(login, "token_type", parsed.kind) ||
	    !cJSON_AddStringToObject(login, "access_token", parsed.secret) ||
	    !json_add_escaped(login, "expires_at", expiry ? time_text(expiry).text : NULL))
		return error_wrap(error, -ENOMEM, "cannot store the login");

	const int count = replace_logins(settings->login_file, registry, login, error);

	return MIN(count, 0);
}

int login_forget(const struct launcher_settings *settings, const char *registry,
		 struct error *error)
{
	char file[PATH_MAX];
	auto_json cJSON *inherited = read_inherited(settings, registry, file);

	if (inherited && unlink(file) < 0)
		return error_wrap(error, last_error(), "cannot remove %s", file);

	const int count = replace_logins(settings->login_file, registry, NULL, error);

	return count < 0 ? count : count + (inherited != NULL);
}

int login_with_password(struct registry *registry, const char *user, const char *password,
			struct error *error)
{
	auto_json cJSON *body = cJSON_CreateObject();
	auto_json cJSON *answer = NULL;
	char token[2 * LOGIN_MAX_BYTES];

	if (!cJSON_AddStringToObject(body, "username", user) ||
	    !cJSON_AddStringToObject(body, "password", password))
		return error_wrap(error, -ENOMEM, "cannot log in");

	const int r = registry_ask(registry, "/v1/auth/login", body, &answer, error);
	if (r < 0)
		return r;

	const char *given = json_string(answer, "access_token") ?: "";
	const int64_t seconds = MIN(document_count(answer, "expires_in"), MAX_LIFE_SECONDS);

	if (!*given)
		return error_set(error, FAILURE_NETWORK, "%s gave no access_token", registry->url);

	snprintf(token, sizeof(token), "Bearer %s", given);
	return login_store(registry->settings, registry->url, token,
			   seconds ? time(NULL) + seconds : 0, error);
}

int login_store_password(const struct registry *registry, const char *user, const char *password,
			 struct error *error)
{
	char pair[LOGIN_MAX_BYTES / 2];
	char token[LOGIN_MAX_BYTES] = "Basic ";
	const int length = snprintf(pair, sizeof(pair), "%s:%s", user, password);

	if (strchr(user, ':') || length >= (int)sizeof(pair))
		return error_set(error, FAILURE_USAGE,
				 "--basic takes a name without a colon, and 8 KiB in all");

	EVP_EncodeBlock((unsigned char *)token + strlen(token), (unsigned char *)pair, length);
	return login_store(registry->settings, registry->url, token, 0, error);
}
