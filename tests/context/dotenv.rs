use super::*;

#[test]
fn a_garbled_setting_is_refused_and_another_programs_variable_is_named() {
    let project = project!();
    let appended = "GANGER_CHECK=false\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    project.write(".env", Vec::from_iter("A=1\r\n".bytes().chain(appended)));
    project.exec("true", &[]).refused(&[".env", "GANGER_CHECK", "UTF-8"]);

    project.write(".env", b"SHOP=caf\xE9\n");
    let run = project.exec("true", &[]);
    assert_contains!(run.stderr(), "not UTF-8: SHOP");
    run.ok();
}
