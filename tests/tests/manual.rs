//! The manual points only at what exists, and has no block of code that no test runs.

use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const BLOCK_RUNNERS: [&str; 3] = ["tests/blocks.sh", "tests/manual.sh", "tests/new-user.sh"];
/// Unlike `tests/`, these cannot be meant as folders of the reader's own package.
const OWN_FOLDERS: [&str; 4] = ["examples/", "shims/", "sim/", "tests/tests/"];

#[derive(Default)]
struct Page {
    path: PathBuf,
    anchors: Vec<String>,
    prose: String,
    blocks: Vec<Block>,
}

struct Block {
    /// As `tests/blocks.sh` knows it.
    name: String,
    language: String,
    lines: Vec<String>,
}

fn in_root(path: impl AsRef<Path>) -> PathBuf {
    Path::new(ROOT).join(path)
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(in_root(path)).unwrap()
}

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    let is_dropped = |letter: char| !letter.is_alphanumeric() && !" _-".contains(letter);
    let kept = heading.replace(is_dropped, "");
    kept.trim().to_lowercase().replace(' ', "-")
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let (text, mut page, mut nth) = (read(&path), Self::default(), 0);
        let stem = path.file_stem().unwrap().display();
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if let Some(language) = line.trim_start().strip_prefix("```") {
                nth += 1;
                let code = lines.by_ref().take_while(|line| line.trim() != "```");
                page.blocks.push(Block {
                    name: format!("{stem}#{}:{nth}", page.anchors.last().unwrap()),
                    language: language.into(),
                    lines: code.map(Into::into).collect(),
                });
            } else if line.starts_with('#') {
                page.anchors.push(anchor(line));
                nth = 0;
            } else {
                page.prose.extend([line, " "]);
            }
        }
        Self { path, ..page }
    }

    fn has_target(&self, link: &str) -> bool {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let path = match file {
            "" => self.path.clone(),
            _ => self.path.with_file_name(file),
        };
        in_root(&path).exists()
            && (anchor.is_empty() || Self::read(path).anchors.iter().any(|it| it == anchor))
    }
}

impl Block {
    /// Those of a console session follow a prompt.
    fn commands(&self) -> Vec<&str> {
        let lines = self.lines.iter();
        match &*self.language {
            "sh" => lines.map(String::as_str).collect(),
            "console" => lines.filter_map(|line| line.strip_prefix("$ ")).collect(),
            _ => Vec::new(),
        }
    }
}

fn pages() -> Vec<Page> {
    let (mut paths, mut pages) = (vec![PathBuf::from("README.md"), "docs".into()], Vec::new());
    while let Some(path) = paths.pop() {
        if let Ok(entries) = in_root(&path).read_dir() {
            paths.extend(entries.map(|entry| path.join(entry.unwrap().file_name())));
        } else if path.extension().is_some_and(|ending| ending == "md") {
            pages.push(Page::read(path));
        }
    }
    pages
}

/// What `find` objects to on any page.
#[track_caller]
fn assert_none(what: &str, find: impl Fn(&Page) -> Vec<&str>) {
    let mut found = String::new();
    for page in pages() {
        let line = |item| format!("\n{}: {item}", page.path.display());
        found.extend(find(&page).into_iter().map(line));
    }
    assert!(found.is_empty(), "{what}:{found}");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    assert_none("broken links", |page| {
        let links = page.prose.split("](").skip(1);
        let links = links.filter_map(|rest| rest.split(')').next());
        let is_broken = |link: &&str| !link.contains("://") && !page.has_target(link);
        links.filter(is_broken).collect()
    });
}

#[test]
fn every_path_and_suite_of_benchmarks_that_is_named_exists() {
    let is_missing = |code: &&str| {
        let words = Vec::from_iter(code.split_whitespace());
        let is_own = |word: &&&str| OWN_FOLDERS.iter().any(|own| word.starts_with(own));
        let mut paths = words.iter().filter(is_own).map(in_root);
        let suites = words.windows(2).filter(|pair| pair[0] == "benches/run");
        let mut suites = suites.map(|pair| in_root(format!("benches/{}/Cargo.toml", pair[1])));
        !paths.all(|path| path.exists()) || !suites.all(|path| path.exists())
    };
    assert_none("these name what is not there", |page| {
        let inline = page.prose.split('`').skip(1).step_by(2);
        let commands = page.blocks.iter().flat_map(Block::commands);
        inline.chain(commands).filter(is_missing).collect()
    });
}

#[test]
fn every_block_is_run_by_some_test() {
    let (doctests, ci) = (read("tests/src/lib.rs"), read(".ci/run"));
    let runners = BLOCK_RUNNERS.map(read).concat();
    let is_run = |page: &Page, block: &Block| {
        let is_doctest = ["rust", "rust,test_harness"].contains(&&*block.language)
            && doctests.contains(&format!("{:?}", page.path));
        let is_in_ci = |command: &str| ci.lines().any(|line| line == command);
        // Benchmarks take too long, as `docs/architecture.md` says.
        let is_settled = |command: &&str| is_in_ci(command) || command.contains("benches/");
        let commands = block.commands();
        is_doctest
            || runners
                .split_whitespace()
                .any(|word| word.trim_end_matches([';', ')']) == block.name)
            || !commands.is_empty() && commands.iter().all(is_settled)
    };
    let remedy =
        "no test runs these; add them to tests/manual.sh, or their page to tests/src/lib.rs";
    assert_none(remedy, |page| {
        let idle = page.blocks.iter().filter(|block| !is_run(page, block));
        idle.map(|block| &*block.name).collect()
    });
}
