#include <criterion/criterion.h>

#include "control/protocol.h"

static int decode(const char *text, bool is_from_agent, struct control_request *ret_request)
{
	return control_request_decode(cJSON_Parse(text), is_from_agent, ret_request);
}

static int result_of(const char *text, bool is_from_agent)
{
	auto_control_request struct control_request request;

	return decode(text, is_from_agent, &request);
}

Test(control_protocol, a_request_travels_under_its_names_with_its_bytes_escaped)
{
	const struct control_request sent = { .op = CONTROL_CALL_BEGIN,
					      .path = "a\xff",
					      .begin.tool = "read_file" };
	auto_json cJSON *message = control_request_encode(&sent);
	auto_free char *text = cJSON_PrintUnformatted(message);
	auto_control_request struct control_request got;

	cr_assert_eq(decode(text, true, &got), 0);
	cr_expect_str_eq(text, "{\"tool\":\"read_file\",\"op\":\"begin\",\"path\":\"a\\\\xff\"}");
	cr_expect_eq(got.op, CONTROL_CALL_BEGIN);
	cr_expect_str_eq(got.path, sent.path);
	cr_expect_str_eq(got.begin.tool, sent.begin.tool);
}

Test(control_protocol, a_bad_request_is_refused_for_its_own_reason)
{
	cr_expect_eq(result_of("[]", false), -EOPNOTSUPP);
	cr_expect_eq(result_of("{\"op\":\"dance\"}", false), -EOPNOTSUPP);
	cr_expect_eq(result_of("{\"op\":\"summary\"}", false), 0);
	cr_expect_eq(result_of("{\"op\":\"summary\"}", true), -EPERM);
	cr_expect_eq(result_of("{\"op\":\"checkpoint\"}", true), -EPERM);
	cr_expect_eq(result_of("{\"op\":\"begin\",\"tool\":7}", true), -EINVAL);
	cr_expect_eq(result_of("{\"op\":\"settle\",\"receipt\":1e300}", true), -EINVAL);
	cr_expect_eq(result_of("{\"op\":\"history\",\"paths\":[\"a\",1]}", true), -EINVAL);
}

Test(control_protocol, a_refused_request_still_tells_that_it_wants_no_reply)
{
	auto_control_request struct control_request request;

	cr_expect_eq(decode("{\"op\":\"dance\",\"unheeded\":true}", true, &request), -EOPNOTSUPP);
	cr_expect(request.wants_no_reply);
}

Test(control_protocol, a_missing_list_differs_from_an_empty_one)
{
	auto_control_request struct control_request missing = { 0 };
	auto_control_request struct control_request empty = { 0 };
	auto_control_request struct control_request three = { 0 };

	cr_assert_eq(decode("{\"op\":\"release\"}", true, &missing), 0);
	cr_assert_eq(decode("{\"op\":\"release\",\"patterns\":[]}", true, &empty), 0);
	cr_assert_eq(decode("{\"op\":\"release\",\"patterns\":[\"a\",\"\",\"a\"]}", true, &three),
		     0);
	cr_expect_null(missing.reserve.patterns);
	cr_expect_eq(text_list_count(empty.reserve.patterns), 0);
	cr_expect_eq(text_list_count(three.reserve.patterns), 3);
}

Test(control_protocol, rows_denials_and_failures_come_back_as_they_were_sent)
{
	const struct watch_event events[] = {
		{ .kind = WATCH_EVENT_CREATE, .path = "new\n", .time_us = INT64_C(1) << 49 },
		{ .kind = WATCH_EVENT_RENAME, .path = "b", .old_path = "a", .is_folder = true },
	};
	const struct control_reply rows = { .watch = { events, 2, .left_count = 5 } };
	const struct control_reply denied = { .is_denied = true, .denial.code = "BLOCKED_PATH" };
	const enum control_op op = CONTROL_WATCH_READ;
	auto_control_reply struct control_reply got = { 0 };

	cr_assert_eq(control_reply_decode(op, control_reply_encode(op, &rows), &got), 0);
	cr_assert_eq(got.watch.count, 2);
	cr_expect_eq(got.watch.left_count, 5);
	cr_expect_str_eq(got.watch.events[0].path, "new\n");
	cr_expect_null(got.watch.events[0].old_path);
	cr_expect_eq(got.watch.events[0].time_us, events[0].time_us);
	cr_expect(got.watch.events[1].is_folder && !got.is_denied);

	cr_assert_eq(control_reply_decode(op, control_reply_encode(op, &denied), &got), 0);
	cr_expect(got.is_denied && got.watch.count == 0);
	cr_expect_str_eq(got.denial.code, "BLOCKED_PATH");

	cr_expect_eq(control_reply_decode(op, control_failure_encode(-ESTALE), &got), -ESTALE);
}
