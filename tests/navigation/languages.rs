//! What counts as a definition in each language.

use super::*;

/// A file, and its outline.
const SAMPLES: [(&str, &str, &str); 8] = [
    (
        "a.rs",
        "mod other;\nstruct Cart;\nimpl<T> Pay for Cart<T> {\n    fn pay() {\n        let x = 1;\n    }\n}\n",
        "2 struct Cart;\n3-7 impl<T> Pay for Cart<T>\n  4-6 fn pay()\n",
    ),
    (
        "a.py",
        "LIMIT = 3\nclass Cart:\n    @cached\n    def pay(self):\n        local = 1\na.b = 2\n",
        "1 LIMIT = 3\n2-5 class Cart:\n  4-5 def pay(self):\n",
    ),
    (
        "a.js",
        "const {a} = b;\nconst view = () => <p/>;\nCart.prototype.pay = function () {};\nx.y = 1;\n",
        "2 const view = () => <p/>;\n3 Cart.prototype.pay = function () {};\n",
    ),
    (
        "a.ts",
        "type Id = string;\nexport class Cart {\n  pay() { return <Id>x; }\n  size = 1;\n}\n",
        "1 type Id = string;\n2-5 export class Cart\n  3 pay() { return <Id>x; }\n  4 size = 1;\n",
    ),
    (
        "a.go",
        "package a\ntype Cart interface {\n\tPay()\n}\nfunc (c *C) Pay() {\n\tvar x int\n}\n",
        "2-4 type Cart interface\n  3 Pay()\n5-7 func (c *C) Pay()\n",
    ),
    (
        "A.java",
        "class Cart {\n  int size;\n  @Override\n  void pay() {}\n}\n",
        "1-5 class Cart\n  2 int size;\n  4 void pay() {}\n",
    ),
    (
        "a.c",
        "#define MAX 3\nstruct cart {\n  int size;\n};\nstruct cart *pay(void);\nint\nmain() {\n}\n",
        "1 #define MAX 3\n2-4 struct cart\n  3 int size;\n5 struct cart *pay(void);\n7-8 main()\n",
    ),
    (
        "a.cpp",
        "namespace shop {\nclass Cart {\n  ~Cart();\n};\nint &Cart::pay() {}\n}\n",
        "1-6 namespace shop\n  2-4 class Cart\n    3 ~Cart();\n  5 int &Cart::pay() {}\n",
    ),
];

#[test]
fn each_language_is_outlined_and_indexed_however_its_files_were_saved() {
    for save in [str::to_owned, |text: &str| format!("\u{FEFF}{}", text.replace('\n', "\r\n"))] {
        let project = project!();
        let outline = |(name, text, _)| {
            project.write(name, save(text));
            call("document_symbols", json!({"path": name}))
        };
        let steps = [&SAMPLES.map(outline)[..], &[search("symbol", "pay")]].concat();

        let [outlines @ .., found] = results::<9>(&project, steps);

        for ((name, _, expected), outline) in SAMPLES.iter().zip(&outlines) {
            assert_eq!(output(outline), *expected, "{name}");
            assert_contains!(output(&found), format!("{name}:"));
        }
    }
}

#[test]
fn members_of_enums_and_objects_are_definitions_and_a_macro_is_a_use() {
    let project = project!();
    project.commit(&[
        ("a.rs", "enum Shop { Pay(u8) }"),
        ("a.js", "const shop = {\n  pay() {},\n};\nshop = { pay: () => 1 };\nb = { pay: 1 };"),
        ("A.java", "enum Shop { PAY }\ninterface B { int PAY = 1; }"),
        ("a.c", "#define A(x) \\\n  repay(x); \\\n  pay(x)\n"),
    ]);

    let [defined, used] = results(&project, [search("symbol", "pay"), search("references", "pay")]);

    assert_contains!(output(&defined), "a.rs:1:", "a.js:2:", "a.js:4:", "A.java:1:", "A.java:2:");
    assert_lacks!(output(&defined), "a.js:5:");
    assert_contains!(output(&used), "a.c:3:");
    assert_lacks!(output(&used), "a.c:1:", "a.c:2:");
}

/// Each defines `mark` once in each line, but for lines that end in `//`.
const MARKS: [(&str, &str); 7] = [
    (
        "a.rs",
        "struct A { mark: u8 }\ntrait B { type Mark; }\ncfg_rt! { pub fn mark() {} }\n\
         thread_local!(static MARK: u8 = 0);\nouter! { inner! { struct Mark; } }\nlist! { mark, b } //\n\
         m! { a(\"fn \"); struct Mark; }\nm! { macro_rules! mark { () => {} } }\n",
    ),
    (
        "a.py",
        "low, mark = 1, 2\ntype Mark[T] = list[T]\nclass A: #//\n \
         def __init__(self, b): #//\n  self.mark = 0\n  b.mark = self.b.mark = mark = 1 #//\n",
    ),
    (
        "a.js",
        "module.exports = function mark() {};\nclass A { static mark = 1 }\n\
         exports.b = base => class extends base { mark() {} };\n\
         const mark = require('mark'); //\nb.mark = c.mark; //\n\
         it('a', () => { const mark = 1 }); //\nnew B(function () { var mark }); //\n\
         (function () { var mark })();\ndefine(['a'], function (a) { var mark });\n\
         (function (make) {})(function () { var mark });\nuse({ mark() {} });\n",
    ),
    (
        "a.ts",
        "enum A { Low, Mark }\nenum B { Mark = 'm' }\ninterface C { mark?: string }\n\
         type D = { mark: number };\nrun((a: { mark: 1 }) => a); //\n\
         class E { constructor(private mark: M) {} }\nclass F { constructor(readonly mark = 1) {} }\n\
         class G { constructor(mark: M) {} } //\nconst h = { mark() {} } as const;\n\
         const i = { mark: () => 1 } as const satisfies I;\n",
    ),
    ("a.go", "type A struct { low, mark int }\nvar low, mark = 1, 2\n"),
    ("A.java", "class A { int low, mark; }\nrecord B(int mark) {}\n@interface C { int mark(); }\n"),
    (
        "a.h",
        "extern int low, mark;\nstruct a { void *mark; };\nDECLARE(int) mark(void);\n\
         class SHOP_API Mark : public Base { Q_OBJECT };\nclass SHOP_API B { void mark(); };\n\
         namespace mark VISIBILITY(default) {}\ntypedef void(CALLBACK *mark)(int);\n\
         MUST_USE Maybe<bool> mark(int a);\n",
    ),
];

#[test]
fn fields_lists_of_names_and_what_macros_wrap_are_definitions() {
    let project = project!();
    project.commit(&MARKS);

    let [defined, owned, used] = results(
        &project,
        [search("symbol", "mark"), search("symbol", "A.mark"), search("references", "SHOP_API")],
    );

    for (name, text) in MARKS {
        for (number, line) in (1..).zip(text.lines()) {
            let count = output(&defined).matches(&format!("{name}:{number}:")).count();
            assert_eq!(count, usize::from(!line.ends_with("//")), "{line}\n{}", output(&defined));
        }
    }
    assert_contains!(output(&owned), "a.py:5:");
    assert_contains!(output(&used), "a.h:4:", "a.h:5:");
}

#[test]
fn a_broken_file_gives_what_it_can_and_another_kind_is_refused() {
    let project = project!();
    project.write("half.py", b"def whole():\n    return '\xff'\n\ndef half(:\n");
    project.write("notes.txt", "def not_code(): pass\n");
    let outline = |path| call("document_symbols", json!({"path": path}));

    let [half, notes, outside] =
        results(&project, ["half.py", "notes.txt", "../a.py"].map(outline));

    assert_contains!(output(&half), "1-2 def whole():");
    assert_contains!(failure(&notes), "cannot be parsed");
    assert_contains!(failure(&outside), "outside the project");
}
