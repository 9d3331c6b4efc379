//! Downloads, from a server on the loopback interface that each test starts.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{fs, thread};

use linesight_binary::{Debuginfod, Finder, Search};

use crate::finding::{build_other, id_of, is_nameless, stripped};
use crate::fixture::Fixture;
use crate::lines::assert_sees_inlining;

/// Serves `files` by path, and nothing else. Returns its URL and the paths that it is asked for.
fn serve(files: Vec<(String, Vec<u8>)>) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let (log, requests) = mpsc::channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap();
            let file = files.iter().find(|(name, _)| name == path);
            let (status, body) = file.map_or(("404 Not Found", &[][..]), |it| ("200 OK", &it.1));
            log.send(path.to_owned()).unwrap();
            write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
            stream.write_all(body).unwrap();
        }
    });
    (url, requests)
}

fn finder(fixture: &Fixture, urls: &str, timeout: Duration) -> Finder {
    let debuginfod = Some(Debuginfod::new(urls, fixture.path("cache"), timeout));
    Finder::new(Search { debuginfod, ..Search::default() })
}

const PATIENT: Duration = Duration::from_secs(60);

#[test]
fn a_missing_binary_and_its_debug_file_are_downloaded_once() {
    let fixture = stripped("-Wl,--build-id");
    let id = id_of(&fixture, "a");
    let file =
        |kind, name| (format!("/buildid/{id}/{kind}"), fs::read(fixture.path(name)).unwrap());
    let (empty, _misses) = serve(Vec::new());
    let (full, requests) = serve(vec![file("executable", "a"), file("debuginfo", "a.debug")]);
    for _ in 0..2 {
        let finder = finder(&fixture, &format!("{empty} {full}"), PATIENT);
        assert_sees_inlining(&finder.open(&fixture.path("gone"), Some(&id)).unwrap());
    }
    assert_eq!(requests.try_iter().count(), 2);
}

#[test]
fn a_miss_is_remembered() {
    let fixture = stripped("-Wl,--build-id");
    let (url, requests) = serve(Vec::new());
    for _ in 0..2 {
        assert!(is_nameless(
            &finder(&fixture, &url, PATIENT).open(&fixture.path("a"), None).unwrap()
        ));
    }
    assert_eq!(requests.try_iter().count(), 1);
}

#[test]
fn another_build_is_neither_used_nor_kept() {
    let fixture = stripped("-Wl,--build-id");
    let id = id_of(&fixture, "a");
    build_other(&fixture, "-Wl,--build-id");
    let other = fs::read(fixture.path("other")).unwrap();
    let (url, requests) = serve(vec![(format!("/buildid/{id}/debuginfo"), other)]);
    assert!(is_nameless(&finder(&fixture, &url, PATIENT).open(&fixture.path("a"), None).unwrap()));
    assert_eq!(requests.try_iter().count(), 1);
    assert_eq!(fs::read_dir(fixture.path(&format!("cache/{id}"))).unwrap().count(), 0);
}

#[test]
fn a_silent_server_is_waited_for_once() {
    let fixture = stripped("-Wl,--build-id");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let finder = finder(&fixture, &url, Duration::from_secs(1));
    for _ in 0..3 {
        assert!(is_nameless(&finder.open(&fixture.path("a"), None).unwrap()));
    }
    silent.set_nonblocking(true).unwrap();
    assert!(silent.incoming().map_while(Result::ok).count() <= 1);
}
