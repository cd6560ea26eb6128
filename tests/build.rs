//! Compiles the C programs that the `programs` test runs as nodes.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=guests");
    if env::var("TARGET").as_deref() != Ok("x86_64-unknown-linux-gnu") {
        return;
    }
    let hosted = ["-pthread", "-lm", "-lrt"];
    let bare = ["-static", "-nostdlib", "-fno-stack-protector"];
    for (name, flags) in [("cases", hosted), ("habits", hosted), ("bare", bare)] {
        let output = format!("{}/{name}", env::var("OUT_DIR").expect("cargo sets it"));
        let mut compiler = Command::new(env::var("CC").unwrap_or("cc".into()));
        compiler.args(["-w", "-o", &output, &format!("guests/{name}.c")]);
        let status = compiler
            .args(flags)
            .status()
            .expect("there is a C compiler");
        assert!(status.success(), "guests/{name}.c does not compile");
    }
}
