//! Which file of `src/` uses which, outside tests. A re-export counts for the file that defines the item.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{
    Attribute, Item, UseTree, Visibility,
    visit::{self, Visit},
};

/// Such as `crate::store::track`.
pub type ModulePath = String;
pub type ImportGraph = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

#[derive(Default)]
struct Module {
    children: Vec<String>,
    /// The path that each `use` binds to a name.
    bindings: BTreeMap<String, Vec<String>>,
    /// Every path in its code and in its private `use`s.
    paths: Vec<Vec<String>>,
}

pub fn import_graph(src: &Path) -> ImportGraph {
    let mut modules = BTreeMap::new();
    read_module(&src.join("main.rs"), src, "crate", &mut modules);
    let imports = |(name, module): (&ModulePath, &Module)| {
        let used = module
            .paths
            .iter()
            .filter_map(|path| resolve(&modules, name, path));
        (name.clone(), used.filter(|it| it != name).collect())
    };
    modules.iter().map(imports).collect()
}

/// The modules that reach themselves through their imports.
pub fn modules_in_cycles(graph: &ImportGraph) -> Vec<&str> {
    let is_in_cycle = |start: &&ModulePath| {
        let (mut reached, mut open) = (BTreeSet::new(), vec![*start]);
        while let Some(module) = open.pop() {
            open.extend(graph[module].iter().filter(|it| reached.insert(*it)));
        }
        reached.contains(start)
    };
    graph
        .keys()
        .filter(is_in_cycle)
        .map(String::as_str)
        .collect()
}

fn read_module(file: &Path, dir: &Path, name: &str, modules: &mut BTreeMap<ModulePath, Module>) {
    let mut module = Module::default();
    module.visit_file(&syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap());
    for child in &module.children {
        let (dir, flat) = (dir.join(child), dir.join(format!("{child}.rs")));
        let file = if flat.exists() {
            flat
        } else {
            dir.join("mod.rs")
        };
        read_module(&file, &dir, &format!("{name}::{child}"), modules);
    }
    modules.insert(name.to_owned(), module);
}

/// The module that defines what `path` names in the module `from`. `None` for another crate's.
fn resolve(
    modules: &BTreeMap<ModulePath, Module>,
    from: &str,
    path: &[String],
) -> Option<ModulePath> {
    let Some((first, rest)) = path.split_first() else {
        return Some(from.to_owned());
    };
    let child = format!("{from}::{first}");
    let binding = modules[from].bindings.get(first);
    let next = match (&**first, binding) {
        ("crate", _) => "crate",
        ("self", _) => from,
        ("super", _) => from.rsplit_once("::")?.0,
        // A function may be re-exported under the name of its module.
        _ if (!rest.is_empty() || binding.is_none()) && modules.contains_key(&child) => &child,
        (_, Some(bound)) if bound[0] != *first || modules.contains_key(&child) => {
            return resolve(modules, from, &[bound, rest].concat());
        }
        _ => return Some(from.to_owned()),
    };
    resolve(modules, next, rest)
}

impl Module {
    fn add_use(&mut self, tree: &UseTree, mut path: Vec<String>, is_private: bool) {
        let (last, name) = match tree {
            UseTree::Path(it) => {
                path.push(it.ident.to_string());
                return self.add_use(&it.tree, path, is_private);
            }
            UseTree::Group(group) => {
                return (group.items.iter())
                    .for_each(|it| self.add_use(it, path.clone(), is_private));
            }
            UseTree::Name(it) => (it.ident.to_string(), it.ident.to_string()),
            UseTree::Rename(it) => (it.ident.to_string(), it.rename.to_string()),
            UseTree::Glob(_) => ("*".into(), "*".into()),
        };
        let name = if name == "self" {
            path[path.len() - 1].clone()
        } else {
            name
        };
        path.extend((last != "self").then_some(last));
        self.paths.extend(is_private.then(|| path.clone()));
        if name != "*" {
            self.bindings.insert(name, path);
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(it) if is_for_tests(&it.attrs) => {}
            Item::Use(it) if is_for_tests(&it.attrs) => {}
            Item::Impl(it) if is_for_tests(&it.attrs) => {}
            Item::Fn(it) if is_for_tests(&it.attrs) => {}
            Item::Mod(it) if it.content.is_none() => self.children.push(it.ident.to_string()),
            Item::Use(it) => self.add_use(
                &it.tree,
                Vec::new(),
                matches!(it.vis, Visibility::Inherited),
            ),
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        if !is_for_tests(&function.attrs) {
            visit::visit_impl_item_fn(self, function);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(
                path.segments
                    .iter()
                    .map(|it| it.ident.to_string())
                    .collect(),
            );
        }
        visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &Visibility) {}
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut conditions = attributes.iter().filter(|it| it.path().is_ident("cfg"));
    conditions.any(|it| it.parse_args::<syn::Ident>().is_ok_and(|it| it == "test"))
}
