//! What each node has for itself, and what it starts with.

use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs};

use super::*;

static COUNT: AtomicU32 = AtomicU32::new(0);

#[seedbed::test(runs = 10)]
async fn each_node_has_its_own_statics_descriptors_arguments_and_directory(sim: Sim) -> Result {
    let main = || {
        let args: Vec<_> = env::args().collect();
        fs::create_dir(&args[1])?;
        env::set_current_dir(&args[1])?;
        let file = fs::File::create("file")?;
        COUNT.fetch_add(1, Relaxed);
        thread::sleep(SECOND);
        let (count, here, id) = (COUNT.load(Relaxed), env::current_dir()?, env::var("ID"));
        println!("{args:?} {count} {} {here:?} {id:?}", file.as_raw_fd());
        io::Result::Ok(())
    };
    COUNT.store(100, Relaxed);
    let builder = sim.cluster("node", 2).process(main).on_exit(Policy::Allow);
    let builder = builder.args(|node| [format!("in-{node}")]);
    let cluster = builder
        .env(|node| [("ID", node.index().to_string())])
        .start()
        .await?;
    for (id, node) in cluster.into_iter().enumerate() {
        sim.stopped(node).await;
        let expected = format!(r#"["{node}", "in-{node}"] 1 3 "/in-{node}" Ok("{id}")"#);
        assert_eq!(sim.output(node).trim(), expected);
        assert_eq!(sim.list_files(node, format!("/in-{node}"))?, ["file"]);
    }
    assert_eq!(COUNT.load(Relaxed), 100);
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn a_node_inherits_nothing_from_the_host(sim: Sim) -> Result {
    let main = || {
        let names: Vec<_> = env::vars().map(|(name, _)| name).collect();
        assert_eq!(
            names,
            ["HOME", "HOSTNAME", "OPENSSL_ia32cap", "PATH", "USER"]
        );
        assert!(!fs::exists(env!("CARGO_MANIFEST_DIR"))? && !fs::exists("/bin/sh")?);
        assert_eq!(io::read_to_string(io::stdin())?, "");
        io::Result::Ok(())
    };
    run_to_end(&sim, main).await.map(drop)
}

#[seedbed::test(runs = 1)]
async fn names_cores_and_clocks_follow_the_node(sim: Sim) -> Result {
    let main = || {
        thread::sleep(SECOND);
        let (system, cores) = (rustix::system::uname(), thread::available_parallelism()?);
        let workers = tokio::runtime::Runtime::new()?.metrics().num_workers();
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap()
            .as_secs();
        println!("{:?} {cores} {workers} {now}", system.nodename());
        fs::write("/pid", std::process::id().to_string())
    };
    let start = |name, cores| {
        sim.node(name)
            .process(main)
            .cores(cores)
            .on_exit(Policy::Allow)
            .start()
    };
    let (small, large) = (start("small", 1).await?, start("large", 5).await?);
    sim.inject(Fault::clock_ahead(large, 100 * SECOND)).await?;
    sleep(2 * SECOND).await;
    assert_eq!(sim.output(small), "\"small\" 1 1 1893456001\n");
    assert_eq!(sim.output(large), "\"large\" 5 5 1893456101\n");
    assert_ne!(sim.read_file(small, "/pid")?, sim.read_file(large, "/pid")?);
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn a_disk_starts_with_what_programs_assume(sim: Sim) -> Result {
    let main = || {
        for folder in [env::temp_dir(), env::home_dir().unwrap(), "/dev/shm".into()] {
            fs::write(folder.join("file"), "text")?;
        }
        for (path, text) in [
            ("/etc/hosts", " program\n"),
            ("/etc/ssl/certs/ca-certificates.crt", "BEGIN CERTIFICATE"),
            ("/proc/cpuinfo", "processor\t: 1"),
            ("/proc/meminfo", "MemTotal"),
        ] {
            assert!(fs::read_to_string(path)?.contains(text), "{path}");
        }
        let mut random = [0; 16];
        fs::File::open("/dev/urandom")?.read_exact(&mut random)?;
        assert_ne!(random, [0; 16]);
        fs::write("/dev/null", "unseen")?;
        fs::write("/dev/stderr", "seen")
    };
    assert_eq!(run_to_end(&sim, main).await?, "seen");
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn a_node_gets_a_copy_of_the_files_that_the_test_gives_it(sim: Sim) -> Result {
    let main = || {
        assert_eq!(fs::read("/etc/hosts")?, b"its own");
        assert!(fs::read_to_string("Cargo.toml")?.contains("seedbed-tests"));
        fs::write("/done", "")
    };
    let builder = sim.node("node").process(main).on_exit(Policy::Allow);
    let node = builder
        .file("/etc/hosts", "its own")
        .copy_from_host("Cargo.toml")
        .start()
        .await?;
    sim.stopped(node).await;
    sim.read_file(node, "/done").map(drop)
}

#[seedbed::test(runs = 4)]
#[expect(unsafe_code, reason = "it stands for a C library")]
async fn the_c_library_keeps_output_and_variables_apart(sim: Sim) -> Result {
    let main = || {
        // SAFETY: the arguments are C strings, and the program has one thread.
        unsafe {
            env::set_var("OWN", env::args().next().unwrap());
            thread::sleep(SECOND);
            libc::printf(c"%s\n".as_ptr(), libc::getenv(c"OWN".as_ptr()));
        }
    };
    let cluster = sim.cluster("node", 2).process(main).on_exit(Policy::Allow);
    for node in &cluster.start().await? {
        sim.stopped(node).await;
        assert_eq!(sim.output(node).trim(), node.name());
    }
    Ok(())
}

static NAME: std::sync::OnceLock<String> = std::sync::OnceLock::new();

#[seedbed::claim(runs = 1)]
async fn captures_what_a_static_holds(sim: Sim) -> Result {
    let name: &'static String = NAME.get_or_init(|| "store".into());
    let main = move || println!("{name}");
    run_to_end(&sim, main).await.map(drop)
}

#[test]
fn a_closure_that_refers_into_a_changed_static_is_refused() {
    let words = "the static `unmodified::identity::NAME`, which has been changed";
    assert_fails(captures_what_a_static_holds(), "bad-test", &[words]);
}

#[seedbed::test(runs = 1)]
async fn a_closure_can_refer_to_an_untouched_static_and_to_the_heap(sim: Sim) -> Result {
    let (count, name): (_, &'static str) = (&COUNT, NAME.get_or_init(|| "store".into()));
    let main = move || println!("{name} {}", count.fetch_add(1, Relaxed));
    assert_eq!(run_to_end(&sim, main).await?, "store 0\n");
    Ok(())
}
