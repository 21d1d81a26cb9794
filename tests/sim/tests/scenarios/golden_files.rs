use std::{env, fs, process::Command};

#[test]
fn every_golden_file_belongs_to_a_scenario() {
    let listing = Command::new(env::current_exe().unwrap()).arg("--list").output().unwrap();
    let listing = String::from_utf8(listing.stdout).unwrap();
    let scenarios = listing.lines().filter_map(|line| line.strip_suffix(": test"));
    let expected: Vec<_> = scenarios.map(|name| format!("{}.txt", name.replace("::", "/"))).collect();

    let mut orphans = Vec::new();
    for module in fs::read_dir(drover_sim::GOLDEN_FOLDER).unwrap().map(Result::unwrap) {
        for file in fs::read_dir(module.path()).unwrap().map(Result::unwrap) {
            let path = format!("{}/{}", module.file_name().display(), file.file_name().display());
            if !expected.contains(&path) {
                orphans.push(path);
            }
        }
    }
    assert!(orphans.is_empty(), "No scenario has the name of {orphans:?}. Run `make golden` to remove them.");
}
