//! What can be connected to.

use std::io::{ErrorKind, Write};
use std::net::UdpSocket;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::{fs, thread};

use ganger_testkit::*;

use super::{CProgram, everywhere, on_new_and_old_kernels, succeeded};

fn visit(port: u16) -> String {
    format!("bash -c 'exec 3<>/dev/tcp/127.0.0.1/{port} && echo hello >&3 && cat <&3'; true")
}

#[test]
fn a_server_on_the_machine_is_reached_only_if_it_is_named() {
    for project in everywhere() {
        let (named, other) = (Decoy::start(), Decoy::start());
        let both = format!("{}; {}", visit(named.port), visit(other.port));

        assert_eq!(project.exec(&both, &[]).ok(), "");
        let output =
            project.exec(&both, &["--allow-net", &format!("localhost:{}", named.port)]).ok();

        assert_contains!(output, SECRET);
        assert_eq!((named.visits().len(), other.visits().len()), (1, 0));
        assert_eq!(project.sh(&both).matches(SECRET).count(), 2);
    }
}

#[test]
fn no_other_kind_of_socket_leads_out() {
    let caller = CProgram::new(
        r#"struct sockaddr_un stream = {AF_UNIX}, datagram = {AF_UNIX}, hidden = {AF_UNIX};
        struct sockaddr_in tcp = {AF_INET, htons(atoi(words[4])), {htonl(INADDR_LOOPBACK)}}, udp = tcp;
        udp.sin_port = htons(atoi(words[5]));
        strcpy(stream.sun_path, words[1]);
        strcpy(datagram.sun_path, words[2]);
        strcpy(hidden.sun_path + 1, words[3]);
        int pair[2];
        if (socketpair(AF_UNIX, SOCK_DGRAM, 0, pair)) return 1;
        TRY("path", connect(socket(AF_UNIX, SOCK_STREAM, 0), AT(stream)));
        TRY("abstract", connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *) &hidden, 3 + strlen(words[3])));
        TRY("tcp", connect(socket(AF_INET, SOCK_STREAM, 0), AT(tcp)));
        sendto(socket(AF_INET, SOCK_STREAM, 0), "x", 1, MSG_FASTOPEN | MSG_NOSIGNAL, AT(tcp));
        sendto(socket(AF_INET, SOCK_DGRAM, 0), "x", 1, 0, AT(udp));
        sendto(socket(AF_UNIX, SOCK_DGRAM, 0), "x", 1, 0, AT(datagram));
        sendto(pair[0], "x", 1, 0, AT(datagram));"#,
    );
    for project in everywhere() {
        caller.install(&project);
        let (stream, datagram) = (project.outside.path("stream"), project.outside.path("datagram"));
        let name = format!("decoy-{}", fastrand::u64(..));
        let _path = UnixListener::bind(&stream).unwrap();
        let _abstract =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        let (unix, udp) =
            (UnixDatagram::bind(&datagram).unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        open_to_all(&[&stream, &datagram]);
        let (tcp, udp_port) = (Decoy::start(), udp.local_addr().unwrap().port());
        let call = format!("./program {stream} {datagram} {name} {} {udp_port}", tcp.port);
        unix.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
        let arrived = || {
            [unix.recv(&mut [0]), udp.recv(&mut [0])].map(|got| got.map_err(|error| error.kind()))
        };

        let inside = project.exec(&call, &[]).ok();
        assert_eq!((inside.lines().count(), succeeded(&inside)), (3, vec![]));
        assert_eq!((arrived(), tcp.visits()), ([Err(ErrorKind::WouldBlock); 2], vec![]));

        assert_eq!(succeeded(&project.sh(&call)), ["path", "abstract", "tcp"]);
        assert_eq!(arrived(), [Ok(1); 2]);
    }
}

fn open_to_all(sockets: &[&str]) {
    for socket in sockets {
        fs::set_permissions(socket, PermissionsExt::from_mode(0o777)).unwrap();
    }
}

#[test]
fn a_unix_socket_that_is_named_is_there_at_its_own_path() {
    let client = CProgram::new(
        r#"struct sockaddr_un server = {AF_UNIX};
        char answer[64] = "";
        int own = socket(AF_UNIX, SOCK_STREAM, 0);
        strcpy(server.sun_path, words[1]);
        if (connect(own, AT(server)) == 0 && read(own, answer, 63) > 0) printf("%s", answer);"#,
    );
    for project in on_new_and_old_kernels() {
        client.install(&project);
        let path = project.outside.path("database");
        let server = UnixListener::bind(&path).unwrap();
        open_to_all(&[&path]);
        thread::spawn(move || server.accept().unwrap().0.write_all(b"rows"));
        let query = format!("./program {path}");

        assert_eq!(project.exec(&query, &[]).ok(), "");
        assert_eq!(project.exec(&query, &["--allow-net", &format!("unix:{path}")]).ok(), "rows");
    }
}

#[test]
fn a_program_can_use_its_own_sockets() {
    let program = CProgram::new(
        r#"struct sockaddr_in tcp = {AF_INET};
        struct sockaddr_un path = {AF_UNIX, "own.socket"}, hidden = {AF_UNIX};
        socklen_t size = sizeof tcp;
        int pair[2], server = socket(AF_INET, SOCK_STREAM, 0), client;
        char got;

        /* The usual way to find a free port: bind, look, close, and bind again. */
        bind(server, AT(tcp)), getsockname(server, (void *) &tcp, &size), close(server);
        server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
        TRY("bind again", bind(server, AT(tcp)));
        tcp.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        TRY("too early", connect(client, AT(tcp)));
        TRY("tcp", (listen(server, 1), connect(client, AT(tcp))));
        close(client);
        TRY("end of stream", read(accept(server, NULL, NULL), &got, 1) == 0 ? 0 : -1);

        server = socket(AF_UNIX, SOCK_STREAM, 0), bind(server, AT(path)), listen(server, 1);
        TRY("path", connect(socket(AF_UNIX, SOCK_STREAM, 0), AT(path)));
        strcpy(hidden.sun_path + 1, words[1]);
        server = socket(AF_UNIX, SOCK_STREAM, 0), bind(server, AT(hidden)), listen(server, 1);
        TRY("abstract", connect(socket(AF_UNIX, SOCK_STREAM, 0), AT(hidden)));
        TRY("pair", (socketpair(AF_UNIX, SOCK_DGRAM, 0, pair), write(pair[0], "x", 1), read(pair[1], &got, 1)));"#,
    );
    for project in on_new_and_old_kernels() {
        program.install(&project);
        let output = project.exec(&format!("./program own-{}", fastrand::u64(..)), &[]).ok();
        assert_eq!(
            succeeded(&output),
            ["bind again", "tcp", "end of stream", "path", "abstract", "pair"]
        );
    }
}

#[test]
fn with_namespaces_two_workers_listen_on_the_same_port() {
    let Some(project) = project!().in_tier(Tier::Namespaces) else { return };
    let server = CProgram::new(
        r#"struct sockaddr_in address = {AF_INET, htons(3000)};
        int server = socket(AF_INET, SOCK_STREAM, 0);
        if (bind(server, AT(address)) || listen(server, 1) || system(words[1])) return 1;"#,
    );
    server.install(&project);
    let serve = format!("./program '{}'", Board::new(&project).meeting("listening", 2));

    project
        .run_plan(json!([{"id": "a", "run": serve}, {"id": "b", "run": serve}]), &[])
        .ended("unverified");
}

#[test]
fn one_worker_cannot_reach_anothers_server() {
    let server = CProgram::new(
        r#"struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
        socklen_t size = sizeof address;
        int server = socket(AF_INET, SOCK_STREAM, 0);
        bind(server, AT(address)), listen(server, 9), getsockname(server, (void *) &address, &size);
        printf("%d\n", ntohs(address.sin_port)), fflush(stdout), pause();"#,
    );
    for project in each_tier!() {
        server.install(&project);
        let first = project.start_exec("./program", &[]);
        first.wait_until("the server to listen", || first.stdout().ends_with('\n'));

        let second = project
            .exec(&format!("bash -c ': > /dev/tcp/127.0.0.1/{}'", first.stdout().trim()), &[]);

        assert_contains!(second.stderr(), "Connection refused");
        assert!(first.is_running());
    }
}
