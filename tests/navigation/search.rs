//! The modes of `search_code`, and `repo_map`.

use super::*;

const CART: &str = "class Basket:\n    def total_price(self):\n        return 0\n\n\n\
    class Wishlist:\n    def total_price(self):\n        return 1\n";
const TILL: &str = "def ring_up(basket):\n    # total_price is slow\n    \
    subtotal_price = 'total_price'\n    return basket.total_price()\n";
const NET: &str = "fn open() {\n    connect();\n}\n\n/// Waits longer after each failure.\n\
    fn retryWithBackoff() {\n    sleep(delay);\n}\n";

fn shop() -> Project {
    let project = project!();
    project.commit(&[("cart.py", CART), ("till.py", TILL), ("net.rs", NET), ("a.txt", "5 (Net)")]);
    project
}

#[test]
fn a_name_is_found_whole_in_part_or_by_its_owner() {
    let queries = ["total_price", "def Wishlist.total_price(self)", "backoff", "100%_\"x"];

    let [whole, owned, part, none] = results(&shop(), queries.map(|it| search("symbol", it)));

    let second = "cart.py:7-8: def total_price(self):  [in Wishlist]\n";
    assert_eq!(
        output(&whole),
        format!("cart.py:2-3: def total_price(self):  [in Basket]\n{second}")
    );
    assert_eq!(output(&owned), second);
    assert_contains!(output(&part), "net.rs:6-8: fn retryWithBackoff()");
    assert_contains!(output(&none), "Nothing matches.");
}

#[test]
fn an_owner_is_a_whole_name_in_any_letter_case() {
    let project = project!();
    project.commit(&[
        (
            "shop.py",
            "class Basket:\n  def total(): 1\nclass BasketItem:\n  def total(b: Basket): 2",
        ),
        ("basket.go", "package a\nfunc (b *Basket) total() {}\nfunc (basket *Other) total() {}\n"),
        ("a.cpp", "int Basket::total() {}\nBasket Other::total() {}\n"),
    ]);
    let queries = ["Basket.total", "basket::total", "shop.total"];

    let found: [_; 3] = results(&project, queries.map(|it| search("symbol", it)));

    let places = found.each_ref().map(|end| {
        Vec::from_iter(output(end).lines().map(|line| line.split_once(": ").unwrap().0)).join(" ")
    });
    let baskets = "a.cpp:1 basket.go:2 shop.py:2";
    assert_eq!(places, [baskets, baskets, "shop.py:2 shop.py:4"]);
}

#[test]
fn references_leave_out_comments_strings_and_longer_names() {
    let [found] = results(&shop(), [search("references", "total_price")]);

    assert_contains!(output(&found), "till.py:4: return basket.total_price()  [in ring_up]");
    assert_lacks!(output(&found), "till.py:2", "till.py:3");
}

#[test]
fn auto_tries_names_then_text_then_topics() {
    let ask = |query| call("search_code", json!({"query": query}));
    let steps =
        [ask("Basket"), ask("5 (net"), ask("where are failures \"retried\"?"), search("x", "y")];

    let [name, text, topic, no_mode] = results(&shop(), steps);

    assert_eq!(output(&name), "cart.py:1-3: class Basket:\n");
    assert_eq!(output(&text), "a.txt:1:5 (Net)\n");
    assert!(output(&topic).starts_with("net.rs:5-8\n"), "{}", output(&topic));
    assert_contains!(failure(&no_mode), "`semantic`");
}

fn with_embedder(project: &Project, url: &str) {
    project.set_env("GANGER_EMBEDDING_MODEL", "near/e").configure(&format!(
        "[providers.near]\nbase-url = '{url}'\n[prices.'near/e']\ninput = 1000.0\noutput = 0.0\n"
    ));
}

#[test]
fn embeddings_find_code_that_shares_no_word_and_are_paid_for_once() {
    let project = shop();
    let embedder =
        Embedder::start(|text| match text.contains("Backoff") || text.contains("flaky") {
            true => vec![1.0, 0.0],
            false => vec![0.0, 1.0],
        });
    with_embedder(&project, &embedder.url());
    let model = project.agent([search("semantic", "flaky"), search("semantic", "flaky links")]);

    let run = project.ask(&ONCE);

    run.ended("unverified");
    let request = model.last(Role::Worker);
    assert!(request.results().iter().all(|found| found.starts_with("net.rs:5-8\n")));
    assert_eq!(embedder.batches()[1], ["flaky links"]);
    let paid = run.find(json!({"type": "model_call", "model": "near/e"}));
    paid[1].has(json!({"usage": {"input": 1, "output": 0, "cost": 0.001}}));
}

#[test]
fn embeddings_past_the_budget_are_not_bought_and_words_still_rank() {
    let project = shop();
    project.write("big.py", "def filler():\n    return 'many words'\n\n\n".repeat(2000));
    let embedder = Embedder::start(|_| vec![1.0]);
    with_embedder(&project, &embedder.url());
    project.configure("[prices.'openai-compatible/scripted']\ninput = 0.0\noutput = 0.0\n");
    project.set_env("GANGER_MAX_COST", "0.01");

    let [found] = results(&project, [search("semantic", "retry failure")]);

    assert_contains!(output(&found), "Ranked by words alone", "net.rs:5-8");
    assert!(embedder.batches().is_empty());
}

#[test]
fn the_map_keeps_to_its_budget_and_leads_with_what_is_used_most() {
    let project = project!();
    project.write("z/log.py", "def write_log():\n    pass\n");
    for n in 0..60 {
        project.write(&format!("jobs/j{n}.py"), format!("def run_job{n}():\n    write_log()\n"));
    }
    let map = |arguments| call("repo_map", arguments);

    let [small, part] = results(&project, [map(json!({"tokens": 40})), map(json!({"path": "z"}))]);

    assert_contains!(output(&small), "z/log.py\n  1-2 def write_log():", "more definitions");
    assert!(output(&small).len() < 40 * 4 + 60);
    assert_eq!(output(&part), "z/log.py\n  1-2 def write_log():\n");
}

#[test]
fn the_map_is_not_misled_by_common_words_or_by_comments() {
    let project = project!();
    let body = "    pass\n".repeat(5);
    project.write("cart.py", format!("class Cart:\n{body}"));
    project.write("misc.py", format!("def get():\n{body}def old_way():\n{body}"));
    for n in 0..30 {
        let cart = if n < 3 { "Cart()" } else { "" };
        project.write(&format!("j{n}.py"), format!("# Not the old_way.\nenv.get()\n{cart}\n"));
    }

    let [map] = results(&project, [call("repo_map", json!({"tokens": 10}))]);

    assert!(output(&map).starts_with("cart.py\n  1-6 class Cart:\n["), "{}", output(&map));
}
