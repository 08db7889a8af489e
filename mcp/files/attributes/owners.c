#include "mcp/files/attributes/owners.h"

#include <grp.h>
#include <pwd.h>

#include "shared/base/scope.h"
#include "shared/text/text.h"

/* These functions size their own buffers, which a group with many members needs. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

const char *owner_name(struct owner *owner, enum owner_kind kind, id_t id)
{
	if (*owner->name && owner->id == id)
		return owner->name;

	HOLD(&lock);
	const struct passwd *user = kind == OWNER_USER ? getpwuid(id) : NULL;
	const struct group *group = kind == OWNER_GROUP ? getgrgid(id) : NULL;

	owner->id = id;
	if (user || group)
		text_copy(owner->name, sizeof(owner->name), user ? user->pw_name : group->gr_name);
	else
		snprintf(owner->name, sizeof(owner->name), "%u", id);
	return owner->name;
}

bool owner_parse(const char *text, enum owner_kind kind, id_t *ret_id)
{
	HOLD(&lock);
	const struct passwd *user = kind == OWNER_USER ? getpwnam(text) : NULL;
	const struct group *group = kind == OWNER_GROUP ? getgrnam(text) : NULL;

	if (user || group) {
		*ret_id = user ? user->pw_uid : group->gr_gid;
		return true;
	}

	const unsigned long long number = strtoull(text, NULL, 10);
	*ret_id = (id_t)number;
	return *text && !text[strspn(text, TEXT_DIGITS)] && number < (id_t)-1;
}
