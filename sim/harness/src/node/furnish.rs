//! Putting on a blank disk what a node starts with.

use seedbed_engine::failure::Cause;
use seedbed_kernel::{NodeId, with};

use super::files::{Tree, read_from_host, write_tree};
use super::machine::Machine;
use super::recipe::{DAY_SECONDS, Recipe};
use crate::error::Result;
use crate::host::Programs;
use crate::journal::Journal;
use crate::kernel::now;

pub(super) fn furnish(
    journal: &Journal,
    programs: &Programs,
    package_dir: &str,
    machine: &Machine,
) -> Result {
    let (node, spec, mut files) = (machine.node, &machine.spec, Tree::new());
    for path in &spec.host_paths {
        files.extend(read_from_host(journal, package_dir, path)?);
    }
    files
        .extend((spec.files.iter()).map(|(path, contents)| (path.clone(), Some(contents.clone()))));
    let refused = |reason| journal.fatal(Cause::Environment(format!("{node}: {reason}")));
    if !spec.preparations.is_empty() {
        let recipe = recipe(programs, package_dir, machine, files).map_err(refused)?;
        return (programs.furnish(node.id, package_dir, Some(&recipe))).map_err(refused);
    } else if spec.has_program() {
        (programs.furnish(node.id, package_dir, None)).map_err(refused)?;
    }
    write_tree(node.id, &files)
}

fn recipe(
    programs: &Programs,
    package_dir: &str,
    Machine { node, spec, .. }: &Machine,
    files: Tree,
) -> std::result::Result<String, String> {
    let mut commands = Vec::new();
    for (program, args) in &spec.preparations {
        commands.push((programs.find(program, package_dir)?, args(*node)));
    }
    let began = with(|kernel| kernel.peek_clocks(NodeId::TEST).1).saturating_sub(now());
    let recipe = Recipe {
        node: node.name().into(),
        cores: spec.cores,
        day: (began.as_secs() / DAY_SECONDS).saturating_sub(1),
        files,
        env: spec.env_of(*node),
        commands,
    };
    serde_json::to_string(&recipe).map_err(|error| format!("it cannot be prepared: {error}"))
}
