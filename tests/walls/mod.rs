//! The walls hold, and ordinary work runs inside them.
//!
//! Only decoy files and loopback servers that a test made are ever aimed at. Each wall has a
//! control: the same action, succeeding outside.

mod choice;
mod files;
mod limits;
mod processes;
mod sockets;
mod toolchains;
mod work;

use std::fs;

use ganger_testkit::*;

/// The newest Landlock ABI that changes what the sandbox does.
const NEWEST_ABI: u8 = 9;

/// Each tier for each user, and then each tier as on every older kernel that it supports.
fn everywhere() -> impl Iterator<Item = Project> {
    let older = [(Tier::Namespaces, 0), (Tier::Landlock, 3)]
        .into_iter()
        .flat_map(|(tier, oldest)| (oldest..NEWEST_ABI).filter_map(move |abi| with_abi(tier, abi)));
    each_tier_and_user!().chain(older)
}

/// Each tier for each user, and then each tier on the oldest kernel that it supports.
fn on_new_and_old_kernels() -> impl Iterator<Item = Project> {
    let oldest = [(Tier::Namespaces, 1), (Tier::Landlock, 3)].into_iter();
    each_tier_and_user!().chain(oldest.filter_map(|(tier, abi)| with_abi(tier, abi)))
}

fn with_abi(tier: Tier, abi: u8) -> Option<Project> {
    let project = project!().in_tier(tier)?;
    project.set_env("GANGER_LANDLOCK_ABI", &abi.to_string());
    Some(project)
}

/// A C program, for system calls that no shell command makes.
struct CProgram(Vec<u8>);

impl CProgram {
    /// `body` is that of `main`. `TRY(name, call)` prints `name: ok`, or the name and the error.
    fn new(body: &str) -> Self {
        let headers = "errno fcntl netinet/in pty sched semaphore signal stdio stdlib string unistd \
            sys/ioctl sys/resource sys/shm sys/socket sys/stat sys/syscall sys/un sys/wait sys/xattr";
        let includes: String =
            headers.split_whitespace().map(|name| format!("#include <{name}.h>\n")).collect();
        let source = format!(
            r#"#define _GNU_SOURCE
            {includes}
            #define TRY(name, call) printf("%s: %s\n", name, (call) < 0 ? strerror(errno) : "ok")
            #define AT(address) (struct sockaddr *) &address, sizeof address
            int main(int count, char **words) {{ {body} return 0; }}"#
        );
        let workshop = project!();
        workshop.write("program.c", source);
        workshop.sh("cc program.c -o program -lutil -pthread");
        Self(workshop.read_bytes("program"))
    }

    /// Puts it in the project as `./program`.
    fn install(&self, project: &Project) {
        // Through `cp`, or a test that forks meanwhile would hold the program open for writing.
        let bytes = project.write("program.bytes", &self.0);
        project.sh("cp program.bytes program && chmod +x program");
        fs::remove_file(bytes).unwrap();
    }
}

/// The names of the `TRY`s that succeeded.
fn succeeded(output: &str) -> Vec<&str> {
    output.lines().filter_map(|line| line.strip_suffix(": ok")).collect()
}
