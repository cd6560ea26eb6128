//! The lines that `init` adds to a `Cargo.toml`. All that is there stays as it is written.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::profile::FOR_DEPENDENCIES;

pub struct Manifest {
    pub path: PathBuf,
    document: DocumentMut,
    has_crlf: bool,
}

impl Manifest {
    pub fn read(path: &Path) -> Result<Self> {
        let failure = || format!("cannot read {}", path.display());
        let text = std::fs::read_to_string(path).with_context(failure)?;
        Ok(Self {
            path: path.into(),
            document: text.parse().with_context(failure)?,
            has_crlf: text.contains("\r\n"),
        })
    }

    pub fn text(&self) -> String {
        let text = self.document.to_string();
        match self.has_crlf {
            true => text.replace("\r\n", "\n").replace('\n', "\r\n"),
            false => text,
        }
    }

    pub fn shares_seedbed(&self) -> bool {
        let shared = self
            .document
            .get("workspace")
            .and_then(|it| it.get("dependencies"));
        shared.is_some_and(|all| all.get("seedbed").is_some())
    }

    /// The table at `keys`, made if need be.
    fn table(&mut self, keys: &[&str]) -> Result<&mut dyn TableLike> {
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for key in keys {
            if !table.contains_key(key) {
                let mut new = Table::new();
                new.set_implicit(true);
                new.set_dotted(table.is_dotted());
                table.insert(key, Item::Table(new));
            }
            let inner = table.get_mut(key).and_then(Item::as_table_like_mut);
            table = inner
                .with_context(|| format!("`{key}` in {} is not a table", self.path.display()))?;
        }
        Ok(table)
    }

    pub fn add_seedbed(&mut self, key: &str, value: Value) -> Result<()> {
        let source = Value::from(InlineTable::from_iter([(key, value)]));
        self.table(&["dev-dependencies"])?
            .insert("seedbed", source.into());
        Ok(())
    }

    /// Gives the lines that it added. What the profile sets for all code, or for all dependencies, stays.
    pub fn optimize_dependencies(&mut self) -> Result<Vec<String>> {
        let dev = self.document.get("profile").and_then(|it| it.get("dev"));
        let all = dev.and_then(|it| it.get("package")?.get("*"));
        let is_set = |key| [dev, all].iter().flatten().any(|it| it.get(key).is_some());
        let missing = Vec::from_iter(FOR_DEPENDENCIES.into_iter().filter(|it| !is_set(it.0)));
        for (key, value) in &missing {
            let settings = self.table(&["profile", "dev", "package", "*"])?;
            settings.insert(key, value.parse::<Value>()?.into());
        }
        Ok(missing
            .iter()
            .map(|(key, value)| format!("{key} = {value}"))
            .collect())
    }
}
