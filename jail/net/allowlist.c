/* Parses --allow-net values, naming the usual mistakes, and matches hosts against them. */
#include "jail/net/allowlist.h"

#include <ctype.h>

#include "jail/net/address.h"
#include "shared/text/text.h"

#define REFUSE(error, text, format, ...) \
	error_set(error, -EINVAL, "--allow-net \"%.300s\": " format, text, ##__VA_ARGS__)

static char *copy_trimmed(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;

	size_t length = strlen(text);
	while (length > 0 && isspace((unsigned char)text[length - 1]))
		length--;
	return strndup(text, length);
}

static bool is_ascii(const char *text)
{
	while (*text && isascii(*text))
		text++;
	return !*text;
}

/* Cuts a URL down to its host and port, so that no message repeats a password in it. */
static const char *cut_to_host(char *url)
{
	char *slashes = strstr(url, "://");
	char *host = slashes ? slashes + strlen("://") : url;

	host[strcspn(host, "/?#")] = '\0';

	const char *at = strrchr(host, '@');
	return at ? at + 1 : host;
}

static bool is_address_range(const char *text)
{
	const char *slash = strchr(text, '/');

	return slash && isdigit((unsigned char)slash[1]) && !text[strspn(text, TEXT_HEX ".:/")];
}

/* Names the usual mistakes, which would otherwise all be "not a host". */
static int check_form(char *text, struct error *error)
{
	if (is_address_range(text))
		return REFUSE(error, text, "ranges are not supported; give each address");
	if (strpbrk(text, "/@"))
		return error_set(error, -EINVAL,
				 "--allow-net takes a host, not a URL; use --allow-net %.300s",
				 cut_to_host(text));
	if (!is_ascii(text))
		return REFUSE(error, text,
			      "not ASCII; give the name's xn-- form, as idn2 prints it");
	if (strpbrk(text, ", "))
		return REFUSE(error, text, "give one host, and repeat the flag for each other");
	if (text_equal(text, "*"))
		return REFUSE(error, text, "to allow every host, leave --allow-net out");
	if (text[0] == '.' && text[1])
		return REFUSE(error, text, "for the names below it, use '*%.300s'", text);
	if (strchr(text_after(text, "*.") ?: text, '*'))
		return REFUSE(error, text, "a * can only come first, as in '*.example.com'");
	return 0;
}

/* 010.0.0.1 is 8.0.0.1 to programs, and hardly what its writer meant. */
static bool is_odd_v4(const char *text, const struct endpoint *endpoint)
{
	if (!endpoint->numeric || strchr(text, ':') != strrchr(text, ':') || text[0] == '[')
		return false;

	const char *rest = text_after(text, endpoint->host);
	return !rest || !strchr(".:", *rest);
}

static int parse_entry(char *text, struct allowlist_entry *ret_entry, struct error *error)
{
	const char *below = text_after(text, "*.");
	struct endpoint endpoint;

	int r = check_form(text, error);
	if (r < 0)
		return r;

	r = endpoint_parse(below ?: text, &endpoint);
	if (r == -ERANGE)
		return REFUSE(error, text, "the port must be a number from 1 to 65535");
	if (r < 0 || (below && endpoint.numeric))
		return REFUSE(error, text,
			      "not a host; write it as example.com, '*.example.com', "
			      "example.com:443, 192.0.2.1 or '[2001:db8::1]:443'");
	if (is_odd_v4(text, &endpoint))
		return REFUSE(error, text,
			      "this would mean %s; write four decimal numbers, no leading zeros",
			      endpoint.host);

	*ret_entry = (struct allowlist_entry){ endpoint, below != NULL };
	return 0;
}

int allowlist_add(struct allowlist *list, const char *text, struct error *error)
{
	if (list->count == ALLOWLIST_MAX_ENTRIES)
		return error_set(error, -E2BIG,
				 "--allow-net takes at most %d hosts; join some as '*.example.com'",
				 ALLOWLIST_MAX_ENTRIES);

	/* One allocation: pages cost nothing until an entry is written to them. */
	if (!list->entries)
		list->entries = calloc(ALLOWLIST_MAX_ENTRIES, sizeof(*list->entries));

	auto_free char *trimmed = copy_trimmed(text);
	if (!list->entries || !trimmed)
		return error_wrap(error, -ENOMEM, "--allow-net");

	const int r = parse_entry(trimmed, &list->entries[list->count], error);
	if (r < 0)
		return r;
	list->count++;
	return 0;
}

void allowlist_release(struct allowlist *list)
{
	free(list->entries);
	*list = (struct allowlist){ 0 };
}

static bool name_is_below(const char *name, const char *domain)
{
	const size_t length = strlen(name);
	const size_t tail = strlen(domain);

	return length > tail && name[length - tail - 1] == '.' && text_ends_with(name, domain);
}

static bool entry_admits(const struct allowlist_entry *entry, const struct endpoint *target)
{
	const struct endpoint *allowed = &entry->endpoint;

	if (allowed->port && allowed->port != target->port)
		return false;
	if (entry->subdomains)
		return name_is_below(target->host, allowed->host);
	if (endpoint_is_localhost(allowed))
		return endpoint_is_loopback(target);
	return text_equal(target->host, allowed->host);
}

bool allowlist_admits(const struct allowlist *list, const struct endpoint *target)
{
	for (size_t i = 0; i < list->count; i++)
		if (entry_admits(&list->entries[i], target))
			return true;
	return false;
}

bool allowlist_admits_answer(const struct allowlist *list, const struct in6_addr *address,
			     uint16_t port)
{
	const struct endpoint answer = endpoint_from_address(address, port);

	return address_is_public(address) || allowlist_admits(list, &answer);
}
