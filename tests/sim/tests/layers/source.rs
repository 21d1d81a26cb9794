//! Reading one crate's source: its modules, and what each defines, imports and mentions.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use syn::{
    Item, UseTree,
    visit::{self, Visit},
};

/// A path from the crate's root, such as `["plan", "diff"]`.
pub type ItemPath = Vec<String>;

pub struct Crate {
    pub modules: BTreeMap<ItemPath, Module>,
}

/// One file, without its tests.
#[derive(Default)]
pub struct Module {
    /// The names that `use` brings in, each with its path as written.
    imports: BTreeMap<String, ItemPath>,
    /// Every path of two or more segments, and every import, as written.
    paths: BTreeSet<ItemPath>,
    /// The types that have an inherent `impl` here, as written.
    extended_types: Vec<ItemPath>,
    /// Every identifier and string literal.
    pub words: BTreeSet<String>,
}

pub fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

impl Crate {
    /// `folder` is relative to the workspace.
    pub fn read(folder: &str) -> Self {
        let source = workspace().join(folder).join("src");
        Self::parse(|module| {
            let stem = if module.is_empty() { source.join("lib") } else { source.join(module.join("/")) };
            fs::read_to_string(stem.with_extension("rs")).or_else(|_| fs::read_to_string(stem.join("mod.rs"))).unwrap()
        })
    }

    pub fn parse(text_of: impl Fn(&ItemPath) -> String) -> Self {
        let (mut modules, mut unread) = (BTreeMap::new(), vec![ItemPath::new()]);
        while let Some(path) = unread.pop() {
            let mut module = Module::default();
            for item in syn::parse_file(&text_of(&path)).unwrap().items {
                match item {
                    Item::Mod(child) if child.ident == "tests" => {}
                    Item::Mod(child) if child.content.is_none() => {
                        unread.push(joined(&path, &[child.ident.to_string()]))
                    }
                    item => module.visit_item(&item),
                }
            }
            modules.insert(path, module);
        }
        Self { modules }
    }

    /// Each module, with each module that defines something which it uses.
    pub fn dependencies(&self) -> BTreeSet<(ItemPath, ItemPath)> {
        self.resolve_all(|module| module.paths.iter().collect())
    }

    /// Each module, with each module that defines a type to which it adds methods.
    pub fn extensions(&self) -> BTreeSet<(ItemPath, ItemPath)> {
        self.resolve_all(|module| module.extended_types.iter().collect())
    }

    fn resolve_all(&self, paths: impl Fn(&Module) -> Vec<&ItemPath>) -> BTreeSet<(ItemPath, ItemPath)> {
        let mut pairs = BTreeSet::new();
        for (user, module) in &self.modules {
            pairs.extend(paths(module).into_iter().map(|path| (user.clone(), self.definer(user.clone(), path))));
        }
        pairs
    }

    /// Follows a path through imports and re-exports. One that leads out of the crate ends where it was written.
    fn definer(&self, module: ItemPath, path: &[String]) -> ItemPath {
        let Some((first, rest)) = path.split_first() else { return module };
        let child = joined(&module, &path[..1]);
        match first.as_str() {
            "crate" => self.definer(ItemPath::new(), rest),
            "self" => self.definer(module, rest),
            "super" => self.definer(module[..module.len().saturating_sub(1)].into(), rest),
            _ if self.modules.contains_key(&child) => self.definer(child, rest),
            _ => match self.modules[&module].imports.get(first) {
                Some(import) if import[0] != *first => self.definer(module, &joined(import, rest)),
                _ => module,
            },
        }
    }
}

fn joined(start: &[String], end: &[String]) -> ItemPath {
    [start, end].concat()
}

fn segments(path: &syn::Path) -> ItemPath {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

impl Module {
    fn add_import(&mut self, prefix: &[String], tree: &UseTree) {
        let (name, last) = match tree {
            UseTree::Path(path) => return self.add_import(&joined(prefix, &[path.ident.to_string()]), &path.tree),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_import(prefix, tree)),
            UseTree::Name(name) => (name.ident.to_string(), name.ident.to_string()),
            UseTree::Rename(renamed) => (renamed.rename.to_string(), renamed.ident.to_string()),
            UseTree::Glob(_) => ("*".into(), "*".into()),
        };
        let path = joined(prefix, &[last]);
        self.paths.insert(path.clone());
        self.imports.insert(name, path);
    }

    /// The paths that begin with this crate's name, such as `drover_engine`.
    pub fn paths_into(&self, name: &str) -> impl Iterator<Item = &ItemPath> {
        self.paths.iter().filter(move |path| path[0] == name)
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_import(&[], &item.tree);
        visit::visit_item_use(self, item);
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        if let (None, syn::Type::Path(extended)) = (&item.trait_, &*item.self_ty) {
            self.extended_types.push(segments(&extended.path));
        }
        visit::visit_item_impl(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.extend(Some(segments(path)).filter(|path| path.len() > 1));
        visit::visit_path(self, path);
    }

    /// `pub(in crate::workers)` uses nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_ident(&mut self, ident: &syn::Ident) {
        self.words.insert(ident.to_string());
    }

    fn visit_lit_str(&mut self, text: &syn::LitStr) {
        self.words.insert(text.value());
    }
}
