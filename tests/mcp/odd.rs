//! Servers whose answers stray from the usual.

use super::*;

const LOOK: &str = r#"{"name":"look","inputSchema":{},"annotations":{"readOnlyHint":true}}"#;

/// A server on stdio that lists this tool, and gives this result for each call.
fn server(tool: &str, result: &str) -> Value {
    let script = r#"while read -r line; do
        case $line in
            *'"initialize"'*) result=$0 ;;
            *tools/list*) result="{\"tools\":[$1]}" ;;
            *tools/call*) result=$2 ;;
            *) continue ;;
        esac
        id=$(grep -oP '"id":\K\d+' <<<"$line")
        printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
    done"#;
    let about = json!({
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "desk", "version": "1"},
    });
    json!({"command": "bash", "args": ["-c", script, about.to_string(), tool, result]})
}

fn told_of(result: &str) -> String {
    results(&with_desk(server(LOOK, result)), [desk_call("look", "")], &[]).remove(0)
}

#[test]
fn an_answer_that_javascript_clipped_inside_an_emoji_arrives() {
    assert_eq!(told_of(r#"{"content":[{"type":"text","text":"cut \ud83d"}]}"#), "cut \u{fffd}");
}

#[test]
fn structured_content_reaches_the_model_once() {
    let rows = json!({"rows": [{"bird": "pelican"}, {"bird": "heron"}]});
    for text in ["Found 2.".to_owned(), format!("{rows:#}")] {
        let result =
            json!({"content": [{"type": "text", "text": text}], "structuredContent": rows});
        assert_eq!(told_of(&result.to_string()).matches("pelican").count(), 1);
    }
}

#[test]
fn a_list_of_tools_that_cannot_be_read_is_named_as_the_fault() {
    let listed = with_desk(server(r#"{"name":7}"#, "{}")).ganger(&["mcp", "list"]);
    assert_contains!(listed.stdout() + &listed.stderr(), "cannot list its tools");
}
