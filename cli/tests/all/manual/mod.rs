//! Runs every command of the README and the manual, in a folder that has the files that they name.
//!
//! `stand-in.sh` cuts the long ones short, and says what it does of those that need a cluster, root or another build.

use std::collections::HashSet;
use std::process::Command;

use crate::support::{Ran, Scratch, repository, worker};

const PROGRAMS: [&str; 3] = ["passproof ", "make ", "cargo "];

/// Makes the files. `$1` is the repository, and `$2` a folder that outlasts the test.
const PREPARE: &str = r#"
mkdir -p bin corpus passes passproof-out night llvm/test/CodeGen/Hexagon old/bin new/bin build/bin package "$2"
for program in passproof sbatch git ninja make cargo; do install "$1/cli/tests/all/manual/stand-in.sh" bin/$program; done
for build in old new build; do ln -s "$(command -v llc-22)" $build/bin/llc; done
ln -s "$2" target
cp -Rp "$1/scripts" "$1/examples" .
cp -Rp "$1/passes/probe" passes
cp -Rp "$1/corpus/known-bugs" "$1/corpus/programs" corpus
sed -i 's/^bound = .*/bound = 2/; s/^fuzz = .*/fuzz = 20/; s/^rules = .*/rules = false/' examples/gate/policy.toml
echo 'format = 1' > corpus/known.toml

finding=$1/corpus/findings/arm/ldst-step-past-flags
cp -R "$finding" passproof-out/ID
cp -R "$finding" night/ID
cp "$finding"/*.mir .
cp corpus/known-bugs/r600/indirect-write-same-group/from-ir.ll kernel.ll
{ echo '# RUN: llc -mtriple=hexagon -run-pass=hexagon-packetizer -o - %s'
  cat corpus/known-bugs/hexagon/packet-store-of-incremented-base/before.mir; } > llvm/test/CodeGen/Hexagon/test.mir
printf 'name: f\nbody: |\n  bb.0:\n    $x0 = ADDXrs $x0, $x1, 1\n    RET_ReallyLR implicit $x0\n' | tee pair.mir > code.mir

echo 'void my_function(long *p, long a, long b) { p[0] = a; p[1] = b; }' > app.c
clang-22 --target=aarch64-linux-gnu -O2 -S -emit-llvm app.c
for target in aarch64-linux-gnu hexagon; do clang-22 --target=$target -O2 -c -emit-llvm app.c -o $target.bc; done
echo "[{\"directory\": \"$PWD\", \"file\": \"app.c\", \"command\": \"clang-22 --target=armv7a-none-eabi -O0 -c app.c\"}]" \
    > compile_commands.json
touch package/file && tar -czf passproof-0-linux.tar.gz package
"#;

/// The `sh` blocks of a page, and the commands that are indented or stand in backticks.
fn commands(page: &str) -> Vec<String> {
    let is_command = |text: &&str| PROGRAMS.iter().any(|program| text.starts_with(program));
    let mut found = Vec::new();
    for (place, part) in page.split("```").enumerate() {
        if place % 2 == 1 {
            found.extend(part.strip_prefix("sh\n"));
        } else {
            found.extend(part.lines().filter_map(|line| line.strip_prefix("    ")).filter(is_command));
            found.extend(part.split('`').skip(1).step_by(2).filter(is_command));
        }
    }
    found.into_iter().map(str::to_owned).collect()
}

#[test]
fn every_command_runs() {
    let scratch = Scratch::new();
    worker();
    let shell = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script, "sh"]).current_dir(scratch.path(""));
        shell
    };
    let kept = format!("{}/manual", env!("CARGO_TARGET_TMPDIR"));
    let prepared = Ran::of(shell(PREPARE).arg(repository()).arg(kept));
    assert_eq!(prepared.status, 0, "{prepared:?}");

    let docs = walkdir::WalkDir::new(repository().join("docs")).sort_by_file_name();
    let pages = docs.into_iter().map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    let (mut seen, mut failures) = (HashSet::new(), Vec::new());
    for page in [repository().join("README.md")].into_iter().chain(pages) {
        for command in commands(&std::fs::read_to_string(&page).unwrap()) {
            if !seen.insert(command.clone()) {
                continue;
            }
            let target = if command.contains("hexagon") { "hexagon" } else { "aarch64-linux-gnu" };
            std::fs::copy(scratch.path(&format!("{target}.bc")), scratch.path("app.bc")).unwrap();
            let path = format!("{}:{}", scratch.path("bin"), std::env::var("PATH").unwrap());
            let mut run = shell(&command.replace("~/", "./home/"));
            run.env("PATH", path).env("BINARY", env!("CARGO_BIN_EXE_passproof")).env("REPOSITORY", repository());
            let ran = Ran::of(&mut run);
            if ran.status != 0 {
                failures.push(format!("{}: {command}\n{}", page.display(), ran.stderr));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(seen.len() >= 40, "{seen:?}");
}
