//! An agent of which ganger knows only that it speaks ACP.

use super::*;

/// It answers the handshake, reads its prompt into `$prompt`, and goes on with the script.
fn acp_agent(script: &str) -> Project {
    let project = project!();
    let script = format!(
        r#"answer() {{ echo "$1" | sed 's/,"method".*/,"result":'"$2"'}}/'; }}
        read -r line; answer "$line" '{{"protocolVersion":1}}'
        read -r line; answer "$line" '{{"sessionId":"s"}}'
        read -r prompt
        {script}
        answer "$prompt" '{{"stopReason":"end_turn"}}'"#
    );
    let command = json!(["sh", project.outside.write("agent.sh", script)]);
    project.configure(&format!("[workers.mine]\nprotocol = \"acp\"\ncommand = {command}"));
    project.set_env("GANGER_WORKER", "mine").agent([]);
    project
}

/// The script that says the value of a shell word.
fn saying(word: &str) -> String {
    let chunk =
        json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "%s"}});
    let update = json!({"method": "session/update", "params": {"update": chunk}});
    format!(r#"printf '{update}\n' "$(echo {word} | tr -d '"\\')""#)
}

#[test]
fn it_gets_the_prompt_and_the_gateway_but_not_the_key() {
    let project = acp_agent(&saying("$prompt $OPENAI_BASE_URL $OPENAI_API_KEY $OPENAI_MODEL"));

    let end = once(&project, &[]).ended("unverified");

    assert_contains!(end.text("text"), PROMPT, "sessionId:s", "http://127.0.0.1:", " scripted");
    assert_lacks!(end.text("text"), KEY);
}

#[test]
fn an_end_of_turn_with_nothing_before_it_is_no_success() {
    let project = acp_agent("");

    let run = once(&project, &[]);

    run.ended("failed");
    attempt_end(&run).has(json!({"stopReason": "error"}));
}

#[test]
fn it_may_edit_unless_the_task_is_read_only_and_is_never_left_waiting() {
    let options = json!([{"kind": "allow_once", "optionId": "YES"}, {"kind": "reject_once", "optionId": "NO"}]);
    let params = json!({"toolCall": {"toolCallId": "1", "kind": "edit"}, "options": options});
    let questions = printing(&[
        json!({"id": 0, "method": "session/request_permission", "params": params}),
        json!({"id": 1, "method": "terminal/create", "params": {}}),
    ]);
    let project =
        acp_agent(&format!("{questions}\nread -r one; read -r two\n{}", saying("$one $two")));
    let tasks =
        json!([{"id": "any", "prompt": "Go."}, {"id": "look", "prompt": "Go.", "writes": []}]);

    let run = project.run_plan(tasks, &["--no-review"]);

    assert_contains!(run.task("any").text("text"), "optionId:YES", "-32601");
    assert_contains!(run.task("look").text("text"), "optionId:NO");
}

#[test]
fn late_news_of_a_call_that_has_ended_starts_no_call_and_splits_no_answer() {
    let telling =
        |update| printing(&[json!({"method": "session/update", "params": {"update": update}})]);
    let call = json!({"sessionUpdate": "tool_call", "toolCallId": "1", "status": "completed"});
    let late = json!({"sessionUpdate": "tool_call_update", "toolCallId": "1", "title": "Listed"});
    let project =
        acp_agent(&[telling(call), saying("Ti"), telling(late), saying("dy.")].join("\n"));

    let run = once(&project, &[]);

    run.ended("unverified").has(json!({"text": "Tidy."}));
    assert_eq!(run.events("tool_start").len(), 1);
}

#[test]
fn an_empty_last_reply_gets_a_nudge_and_the_third_in_a_row_stalls() {
    let update = json!({"sessionUpdate": "tool_call", "toolCallId": "1", "status": "completed"});
    let call = printing(&[json!({"method": "session/update", "params": {"update": update}})]);
    let begun = format!("{}\n{call}\n", saying("Starting."));
    let empty = "answer \"$prompt\" '{\"stopReason\":\"end_turn\"}'; read -r prompt\n".repeat(2);

    let project = acp_agent(&format!("{begun}{empty}{}", saying("$prompt")));
    assert_contains!(once(&project, &[]).ended("unverified").text("text"), "reply was empty");

    let project = acp_agent(&format!("{begun}{empty}"));
    attempt_end(&once(&project, &[])).has(json!({"stopReason": "stalled"}));
}

#[test]
fn steering_cancels_its_turn_and_is_its_next_prompt() {
    let update = json!({"sessionUpdate": "tool_call", "toolCallId": "1", "status": "completed"});
    let call = printing(&[json!({"method": "session/update", "params": {"update": update}})]);
    let project = acp_agent(&format!(
        r#"until [ -e cancelled ]; do {call}
        sleep 0.05; done &
        read -r cancel; touch cancelled; wait
        answer "$prompt" '{{"stopReason":"cancelled"}}'
        until read -r prompt; echo "$prompt" | grep -q session/prompt; do :; done
        {}"#,
        saying("$prompt")
    ));
    let run = project.start_ask(&["--no-review"]);
    run.event(json!({"type": "tool_end"}));

    project.ganger(&["steer", &run.id(), "main", "Turn left."]).ok();

    assert_contains!(run.ended("unverified").text("text"), "Turn left.");
    assert_eq!(run.attempts("main"), 1);
}
