//! Every name here leads to loopback, and every server is the test's own.

use std::sync::Arc;

use flate2::Compression;
use flate2::read::GzEncoder;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::*;
use crate::dial::{Lookup, loopback};

fn to_loopback(_: String, port: u16) -> Lookup {
    Box::pin(async move { Ok(vec![loopback(port)[0]]) })
}

fn web(rules: &[String]) -> Web {
    Web::resolving(Allowed::parse(rules).unwrap(), &BTreeMap::new(), to_loopback)
}

/// Gives every request this status, these headers and this body. Returns its port and requests.
async fn server(head: &str, body: impl AsRef<[u8]>) -> (u16, UnboundedReceiver<String>) {
    let listener = TcpListener::bind(loopback(0)[0]).await.unwrap();
    let (port, (heard, requests)) = (listener.local_addr().unwrap().port(), unbounded_channel());
    let answer = [format!("HTTP/1.0 {head}\r\n\r\n").as_bytes(), body.as_ref()].concat();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut request = [0; 4096];
            let length = stream.read(&mut request).await.unwrap();
            heard.send(String::from_utf8_lossy(&request[..length]).into_owned()).ok();
            stream.write_all(&answer).await.ok();
        }
    });
    (port, requests)
}

/// Lets `site.test` be the server at `port`.
fn site(port: u16) -> Web {
    web(&["site.test".into(), format!("localhost:{port}")])
}

const HTML: &str = "200 OK\r\ncontent-type: text/html";

#[tokio::test]
async fn a_page_comes_as_the_markdown_of_its_main_part() {
    let html = "<meta charset=gbk><title>茶</title><p>Menu<main><h1>Tea</h1><script>x()</script>\
                <p>Warm <a href=/pot>the pot</a>.";
    let (port, _) = server(HTML, encoding_rs::GBK.encode(html).0).await;
    let page = site(port).fetch(&format!("http://site.test:{port}/")).await.unwrap();
    assert_eq!(page.text().unwrap(), "茶\n\n# Tea\n\nWarm [the pot](/pot).");
}

#[tokio::test]
async fn a_private_address_is_refused_after_dns_and_after_a_redirect_whatever_is_approved() {
    let (decoy, visits) = server(HTML, "decoy").await;
    for url in ["site.test", "other.test", "localhost", "127.1", "127.0.0.2"] {
        let url = format!("http://{url}:{decoy}/");
        let (port, mut redirected) = server(&format!("302 Found\r\nlocation: {url}"), "").await;
        let (web, asked) = (site(port), Arc::new(std::sync::Mutex::new(Vec::new())));
        let log = asked.clone();
        web.appeal_to(move |rule| {
            log.lock().unwrap().push(rule);
            Box::pin(async { true })
        });
        for start in [url.clone(), format!("http://site.test:{port}/")] {
            assert!(matches!(web.fetch(&start).await, Err(WebError::Denied(_))), "{start}");
        }
        assert!(redirected.try_recv().is_ok());
        assert_eq!(asked.lock().unwrap().is_empty(), !url.contains("other.test"));
    }
    assert!(visits.is_empty());
}

#[tokio::test]
async fn endless_redirects_huge_bodies_and_other_schemes_end_with_a_reason() {
    for (head, size, reason) in [
        ("302 Found\r\nlocation: /again", 0, "redirects more than"),
        ("302 Found\r\nlocation: file:///decoy", 0, "only http and https"),
        ("404 Not Found", 0, "404 Not Found"),
        (HTML, MAX_BODY + 1, "over the limit"),
    ] {
        let (port, _) = server(head, vec![b'a'; size]).await;
        let error = site(port).fetch(&format!("http://site.test:{port}/")).await.unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[tokio::test]
async fn a_page_that_comes_gzipped_is_unpacked_up_to_the_limit() {
    let fetch = async |text: &[u8]| {
        let mut packed = Vec::new();
        Read::read_to_end(&mut GzEncoder::new(text, Compression::fast()), &mut packed).unwrap();
        let (port, _) = server("200 OK\r\ncontent-encoding: gzip", packed).await;
        site(port).fetch(&format!("http://site.test:{port}/")).await
    };
    assert_eq!(fetch(b"Tea").await.unwrap().text().unwrap(), "Tea");
    let error = fetch(&vec![b'a'; MAX_BODY + 1]).await.unwrap_err();
    assert!(error.to_string().contains("over the limit"), "{error}");
}

#[tokio::test]
async fn a_page_nested_without_end_keeps_its_text() {
    let html = format!("Top{}<script>x()</script>End", "<span>".repeat(20_000));
    let (port, _) = server(HTML, html).await;
    let page = site(port).fetch(&format!("http://site.test:{port}/")).await.unwrap();
    assert_eq!(page.text().unwrap(), "Top\nEnd");
}

#[test]
fn a_page_loses_nothing_to_a_false_charset_a_hidden_part_or_a_table() {
    for (kind, body, text) in [
        ("application/json", r#""<meta charset=gbk> 茶""#, r#""<meta charset=gbk> 茶""#),
        ("text/html", "<meta name=about content='charset=gbk'>茶", "茶"),
        ("text/html", "<meta charset='utf-16'>茶", "茶"),
        ("text/html", "<meta http-equiv=Content-Type content='a; Charset=latin1'>é", "Ã©"),
        ("text/html", "Menu<main hidden>loading</main><main>REAL</main>", "REAL"),
        ("text/html", "<main>one</main><main>two</main>", "one\n\ntwo"),
        ("text/html", "<table><tr><td>a<td>1<tr><td><td>2</table>", "| a | 1 |\n|  | 2 |"),
        ("text/html", "<table><tr><th>a<td>1<tr><th>b<td>2</table>", "| a | 1 |\n| b | 2 |"),
        ("text/html", "<table><tr><td><p>a<p>b<td>c</table>", "a\n\nb\n\nc"),
    ] {
        let url = "http://site.test".parse().unwrap();
        assert_eq!(Page { url, kind: kind.into(), body: body.into() }.text().unwrap(), text);
    }
}

#[test]
fn bytes_that_cannot_be_decoded_are_pointed_out() {
    let url = "http://site.test".parse().unwrap();
    let text = Page { url, kind: "text/html".into(), body: b"caf\xE9".into() }.text().unwrap();
    assert_eq!(text, "[\u{FFFD} stands for bytes that are not UTF-8.]\ncaf\u{FFFD}");
}

#[tokio::test]
async fn a_search_whose_engines_failed_is_not_taken_for_an_empty_one() {
    let answer = r#"{"results":[],"unresponsive_engines":[["far","CAPTCHA"]]}"#;
    let (port, _) = server(HTML, answer).await;
    let engine = Engine::named(Some(&format!("http://site.test:{port}")), |_| None).unwrap();
    let fault = site(port).search(&engine, "tea").await.unwrap_err();
    assert!(fault.to_string().contains("CAPTCHA"), "{fault}");
}

#[tokio::test]
async fn each_engine_is_asked_and_read_in_its_own_way() {
    let duckduckgo = "<div class='result result--ad'><a class=result__a href=/ad>Ad</a></div>\
        <div class='result web-result'><h2><a class=result__a \
        href='//duck.test/l/?uddg=https%3A%2F%2Ftea.test%2F&amp;rut=1'>Tea</a></h2>\
        <a class=result__snippet>Warm <b>it</b></a></div>";
    let brave = r#"{"web":{"results":[{"title":"Tea","url":"https://tea.test/","description":"Warm it"}]}}"#;
    let searxng = r#"{"results":[{"title":"Tea","url":"https://tea.test/","content":"Warm it"}]}"#;
    let key = "decoy".to_owned();
    for (name, answer, asked) in [
        ("DuckDuckGo", duckduckgo, "/html/?q=a+%26+b "),
        ("brave", brave, "x-subscription-token: decoy"),
        ("http://searx.test/", searxng, "/search?format=json&q=a+%26+b "),
        (
            "http://searx.test/my/search/?q=%s&language=de&format=html#top",
            searxng,
            " /my/search?language=de&format=json&q=a+%26+b ",
        ),
    ] {
        let (port, mut requests) = server(HTML, answer).await;
        let mut engine = Engine::named(Some(name), |_| Some(&key)).unwrap();
        let path = &engine.url[url::Position::BeforePath..];
        engine.url = format!("http://site.test:{port}{path}").parse().unwrap();
        let found = site(port).search(&engine, "a & b").await.unwrap();
        assert_eq!(found, "Tea\nhttps://tea.test/\nWarm it");
        assert!(requests.recv().await.unwrap().contains(asked), "{name}");
    }
}
