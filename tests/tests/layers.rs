//! The modules of the engine, the harness and the Linux shims depend on each other one way only.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

type Module = Vec<String>;
type Graph = BTreeMap<Module, BTreeSet<Module>>;

/// Each module's code, without its comments and its tests.
fn read(folder: &Path, parent: &Module, all: &mut BTreeMap<Module, String>) {
    for path in folder.read_dir().unwrap().map(|file| file.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let own = match &*name {
            "mod" | "lib" => parent.clone(),
            _ => [parent.clone(), vec![name]].concat(),
        };
        if path.is_dir() {
            read(&path, &own, all);
            continue;
        }
        if path.extension().unwrap() != "rs" {
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        let lines = text.lines().take_while(|line| *line != "#[cfg(test)]");
        let code = lines.filter(|line| !line.trim_start().starts_with("//"));
        all.insert(own, Vec::from_iter(code).join(" "));
    }
}

/// The paths that `text` begins with, as in `a::{b, c::d}`, and what follows them.
fn paths<'a>(text: &'a str, prefix: &Module, found: &mut Vec<Module>) -> &'a str {
    let text = text.trim_start();
    if let Some(mut list) = text.strip_prefix('{') {
        loop {
            let rest = paths(list, prefix, found);
            let end = rest.find([',', '}']).unwrap();
            list = &rest[end + 1..];
            if rest[end..].starts_with('}') {
                return list;
            }
        }
    }
    let end = text.find(|it: char| !it.is_alphanumeric() && it != '_');
    let (word, rest) = text.split_at(end.unwrap_or(text.len()));
    let path = [prefix.clone(), vec![word.into()]].concat();
    if let Some(rest) = rest.strip_prefix("::") {
        return paths(rest, &path, found);
    }
    found.extend((!word.is_empty()).then_some(path));
    rest
}

fn graph(modules: &BTreeMap<Module, String>) -> Graph {
    let uses = |(module, code): (&Module, &String)| {
        let (parent, mut found) = (module[..module.len().saturating_sub(1)].into(), Vec::new());
        for (start, root) in [
            ("crate::", &Vec::new()),
            ("super::", &parent),
            ("use ", module),
        ] {
            for (at, _) in code.match_indices(start) {
                paths(&code[at + start.len()..], root, &mut found);
            }
        }
        let owner = |mut path: Module| {
            while !modules.contains_key(&path) {
                path.pop();
            }
            path
        };
        let others = found.into_iter().map(owner).filter(|other| other != module);
        (module.clone(), others.collect())
    };
    modules.iter().map(uses).collect()
}

/// The modules that are left once all that depend on no other have been taken away.
fn circles(mut graph: Graph) -> Graph {
    loop {
        let left = BTreeSet::from_iter(graph.keys().cloned());
        graph.retain(|_, uses| !uses.is_disjoint(&left));
        if graph.len() == left.len() {
            return graph;
        }
    }
}

/// With each folder as one module.
fn by_folder(graph: &Graph) -> Graph {
    let (top, mut folders) = (
        |path: &Module| path[..path.len().min(1)].to_vec(),
        Graph::new(),
    );
    for (module, uses) in graph {
        let others = uses.iter().map(top).filter(|other| *other != top(module));
        folders.entry(top(module)).or_default().extend(others);
    }
    folders
}

#[test]
fn no_modules_form_a_circle() {
    for name in [
        "sim/engine",
        "sim/harness",
        "shims/linux",
        "shims/inprocess",
        "shims/program",
    ] {
        let (tests, mut modules) = (Path::new(env!("CARGO_MANIFEST_DIR")), BTreeMap::new());
        read(&tests.join(format!("../{name}/src")), &vec![], &mut modules);
        let graph = graph(&modules);
        assert!(graph.values().flatten().count() > modules.len());
        assert_eq!(circles(by_folder(&graph)), Graph::new(), "in {name}");
        assert_eq!(circles(graph), Graph::new(), "in {name}");
    }
}

#[test]
fn a_circle_would_be_found() {
    let code = [
        ("", "pub use a::b::B;"),
        ("a", ""),
        ("a b", "use super::{c::{C, D}, d};"),
        ("a c", "fn f() { crate::e::g() }"),
        ("a d", "use std::fmt;"),
        ("e", "use crate::B;"),
    ];
    let module = |path: &str| path.split_whitespace().map(Into::into).collect();
    let modules = code.map(|(path, code)| (module(path), code.into())).into();
    let circle = Vec::from_iter(circles(graph(&modules)).into_keys());
    assert_eq!(circle, ["", "a b", "a c", "e"].map(module));
}
