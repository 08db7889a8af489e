/* What the team's store holds at most. */
#pragma once

#define TEAM_MAX_ID_BYTES 256
#define TEAM_MAX_BODY_BYTES 1048576 /* a payload, a context or a resource's content */
#define TEAM_MAX_DEPTH 100

#define TEAM_MAX_PROJECTS 1000
#define TEAM_MAX_MEMBERS 100	/* of a project */
#define TEAM_MAX_CHANNELS 256	/* of a project */
#define TEAM_MAX_RESOURCES 1000 /* of a project */
#define TEAM_MAX_UNREAD 10000	/* of a member */
#define TEAM_MAX_PROJECT_MIB 256
#define TEAM_MAX_STORE_MIB 4096
#define TEAM_ROW_BYTES 512	 /* what a message or resource counts as, beside its texts */
#define TEAM_DELIVERY_BYTES 128	 /* and a message, for each member that it may reach */
#define TEAM_SLICE_BYTES 1048576 /* about what one transaction drops, while others wait */
#define TEAM_MESSAGE_DAYS 7
#define TEAM_IDLE_NAME_DAYS 30 /* for a name that has no part in any project */

#define TEAM_MAX_PAGE_ROWS 1000
#define TEAM_MAX_PAGE_BYTES 1048576 /* but one row is always given */
