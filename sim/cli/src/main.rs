//! `cargo seedbed`. Each subcommand is a module with its `Args` and a `run`.

mod check;
mod status;

use std::process::ExitCode;

use clap::Parser;

/// Deterministic simulation testing, and checkers for recorded histories.
#[derive(Parser)]
#[command(bin_name = "cargo seedbed", version, after_help = status::HELP)]
enum Command {
    /// Judge a history file in one of Jepsen's formats.
    #[command(after_help = status::HELP)]
    Check(check::Args),
}

fn main() -> ExitCode {
    // Cargo passes the subcommand's own name first; run directly, there is none.
    let args = std::env::args_os().enumerate();
    let args = args.filter(|(at, arg)| *at != 1 || arg != "seedbed");
    let status = match Command::parse_from(args.map(|(_, arg)| arg)) {
        Command::Check(args) => check::run(&args),
    };
    status.into()
}
