/*
 * What the person did, for the audit: a run of its own in each workspace that it concerns. It has
 * been done by then, so a failure is only reported.
 */
#pragma once

#include "audit/log.h"
#include "cli/team/desk.h"

void record_broken(const struct desk *desk, const struct reservations *broken);

/* In this workspace if it ever had a view, and in those of MEMBERS, from team_list_members. */
void record_for_project(const struct desk *desk, const cJSON *members, struct audit_event event);
