//! `cargo seedbed`. Each subcommand is a module with its `Args` and a `run`.

mod check;
mod claims;
mod folder;
mod init;
mod list;
mod merge;
mod minimize;
mod output;
mod provenance;
mod render;
mod replay;
mod report;
mod session;
mod status;
mod story;
mod summary;
mod sweep;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use output::Output;

/// Deterministic simulation testing, and checkers for recorded histories.
#[derive(Parser)]
#[command(name = "cargo-seedbed", bin_name = "cargo seedbed", version, after_help = status::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Print one JSON object
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Add Seedbed and a first claim to a package
    Init(init::Args),
    /// Name the claims of a workspace, and bundle their binaries for other machines
    List(list::Args),
    /// Run many seeds of many claims, and minimize and explain what fails
    ///
    /// The same command resumes a sweep that was stopped.
    Sweep(sweep::Args),
    /// Join the folders of shards into the result of one sweep
    Merge(merge::Args),
    /// Run a repro or a seed again, perhaps without some of its steps
    Replay(replay::Args),
    /// Make the failure of a repro or a seed smaller
    Minimize(minimize::Args),
    /// Write the HTML report of a sweep's folder, or of a repro
    Report(report::Args),
    /// Judge a history file in one of Jepsen's formats
    Check(check::Args),
}

fn main() -> ExitCode {
    // Cargo passes the subcommand's own name first; run directly, there is none.
    let args = std::env::args_os().enumerate();
    let args = args.filter(|(at, arg)| *at != 1 || arg != "seedbed");
    let parser = Cli::command().mut_subcommands(|command| command.after_help(status::HELP));
    let matches = parser.get_matches_from(args.map(|(_, arg)| arg));
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let output = Output { is_json: cli.json };
    let status = match &cli.command {
        Command::Init(args) => init::run(args, output),
        Command::List(args) => list::run(args, output),
        Command::Sweep(args) => sweep::run(args, output),
        Command::Merge(args) => merge::run(args, output),
        Command::Replay(args) => replay::run(args, output),
        Command::Minimize(args) => minimize::run(args, output),
        Command::Report(args) => report::run(args, output),
        Command::Check(args) => check::run(args, output),
    };
    status.unwrap_or_else(|error| output.refuse(&error)).into()
}
