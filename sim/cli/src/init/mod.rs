//! `cargo seedbed init`: gives a package the dependency, the profile lines and a first claim.

mod manifest;
mod profile;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::{Metadata, MetadataCommand, Package, Target};
use serde_json::json;
use toml_edit::Value;

use self::manifest::Manifest;
use crate::output::{JSON_VERSION, Output};
use crate::status::Status;

const CLAIM: &str = include_str!("claim.rs.txt");

#[derive(clap::Args)]
pub struct Args {
    /// The package [default: the one in this folder]
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,

    /// The binary to test, if the package has several
    #[arg(long, value_name = "NAME")]
    bin: Option<String>,

    /// Depend on Seedbed from this git repository
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    git: Option<String>,

    /// Depend on Seedbed from this checkout [default: the one that this command was built from]
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,
}

/// Everything is worked out before anything is written.
pub fn run(args: &Args, output: Output) -> Result<Status> {
    let workspace = MetadataCommand::new().no_deps().exec()?;
    let package = args.package(&workspace)?;
    let binary = args.binary(package)?;
    let folder = package.manifest_path.parent().expect("it is in a folder");
    let main = (binary.src_path.strip_prefix(folder))
        .with_context(|| format!("{} is outside its package", binary.src_path))?;

    let mut changes = Vec::new();
    let mut manifests = vec![Manifest::read(
        workspace.workspace_root.join("Cargo.toml").as_ref(),
    )?];
    if folder != workspace.workspace_root {
        manifests.push(Manifest::read(package.manifest_path.as_ref())?);
    }
    if !package.dependencies.iter().any(|it| it.name == "seedbed") {
        let (key, value) = args.source(&manifests[0])?;
        let (own, words) = (
            manifests.len() - 1,
            format!("added the dev-dependency seedbed ({key} = {value})"),
        );
        manifests[own].add_seedbed(key, value)?;
        changes.push((manifests[own].path.clone(), words));
    }
    let optimized = manifests[0].optimize_dependencies()?;
    if !optimized.is_empty() {
        let words = format!(
            "added {} to [profile.dev.package.\"*\"], for faster runs and a slower first build",
            optimized.join(" and ")
        );
        changes.push((manifests[0].path.clone(), words));
    }

    let test = match package.targets.iter().filter(|it| it.is_bin()).count() {
        // No thread is ever held in a crate that is called `seedbed`.
        1 => "seedbed_claims".to_owned(),
        _ => format!("seedbed_{}", binary.name.replace('-', "_")),
    };
    let file = PathBuf::from(folder.join(format!("tests/{test}.rs")));
    let known = package
        .targets
        .iter()
        .find(|it| it.is_test() && it.name == test);
    let kept = (known.map(|it| PathBuf::from(&it.src_path)))
        .or(file.symlink_metadata().ok().map(|_| file.clone()));
    if kept.is_none() {
        let claim = CLAIM.replace("(MAIN)", &format!("({main:?})"));
        create(
            &file,
            &claim.replace("(NAME)", &format!("({:?})", binary.name)),
        )
        .with_context(|| format!("cannot write {}", file.display()))?;
        changes.push((file, format!("wrote a first claim about {main}")));
    }
    for manifest in &manifests {
        if changes.iter().any(|(path, _)| *path == manifest.path) {
            replace(&manifest.path, &manifest.text())
                .with_context(|| format!("cannot write {}", manifest.path.display()))?;
        }
    }

    let next = format!("cargo test -p {} --test {test}", package.name);
    let lines = changes
        .iter()
        .map(|(path, words)| format!("{}: {words}\n", path.display()));
    let left = kept
        .iter()
        .map(|path| format!("{}: left as it is\n", path.display()));
    let changes = Vec::from_iter(
        changes
            .iter()
            .map(|(file, change)| json!({ "file": file, "change": change })),
    );
    output.result(
        &format!("{}Next: {next}", String::from_iter(lines.chain(left))),
        &json!({ "version": JSON_VERSION, "changes": changes, "kept": kept, "next": next }),
    );
    Ok(Status::Holds)
}

fn create(file: &Path, text: &str) -> std::io::Result<()> {
    std::fs::create_dir_all(file.parent().expect("it is in a folder"))?;
    std::fs::File::create_new(file)?.write_all(text.as_bytes())
}

/// A full disk leaves the old file whole.
fn replace(file: &Path, text: &str) -> std::io::Result<()> {
    let file = file.canonicalize()?;
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().expect("it is in a folder"))?;
    draft.write_all(text.as_bytes())?;
    draft
        .as_file()
        .set_permissions(file.metadata()?.permissions())?;
    Ok(draft.persist(file).map(drop)?)
}

impl Args {
    fn package<'a>(&self, workspace: &'a Metadata) -> Result<&'a Package> {
        let (all, here) = (workspace.workspace_packages(), std::env::current_dir()?);
        let is_wanted = |package: &&&Package| match &self.package {
            Some(name) => package.name.as_str() == name,
            None => package
                .manifest_path
                .parent()
                .is_some_and(|folder| here.starts_with(folder)),
        };
        let found = all
            .iter()
            .filter(is_wanted)
            .max_by_key(|it| it.manifest_path.as_str().len());
        let names = Vec::from_iter(all.iter().map(|it| it.name.as_str())).join(", ");
        found
            .copied()
            .with_context(|| format!("name one of this workspace's packages with -p: {names}"))
    }

    fn binary<'a>(&self, package: &'a Package) -> Result<&'a Target> {
        let all = Vec::from_iter(package.targets.iter().filter(|it| it.is_bin()));
        ensure!(
            !all.is_empty(),
            "{} has no binary to run; name the package that has `main` with -p",
            package.name
        );
        let wanted = self.bin.as_ref().or(package.default_run.as_ref());
        let mut found = all
            .iter()
            .filter(|it| wanted.is_none_or(|name| it.name == *name));
        let (Some(binary), None) = (found.next(), found.next()) else {
            let names = Vec::from_iter(all.iter().map(|it| it.name.as_str())).join(", ");
            bail!(
                "name one of the binaries of {} with --bin: {names}",
                package.name
            )
        };
        Ok(binary)
    }

    /// The key and the value that tell cargo where Seedbed is.
    fn source(&self, root: &Manifest) -> Result<(&'static str, Value)> {
        let checkout = match (&self.git, &self.path) {
            (Some(url), _) => return Ok(("git", url.into())),
            (_, Some(path)) => path.clone(),
            _ if root.shares_seedbed() => return Ok(("workspace", true.into())),
            _ => Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."),
        };
        let Ok(harness) = checkout.join("sim/harness").canonicalize() else {
            bail!(
                "{} is not a checkout of Seedbed; name one with --path, or give --git",
                checkout.display()
            )
        };
        Ok(("path", harness.display().to_string().into()))
    }
}
