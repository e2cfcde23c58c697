//! An example for each command's help, and shell completions.

use clap::Command;

use super::{Context, Failure};

/// Each line begins with the command that it belongs to.
const EXAMPLES: &[&str] = &[
    "capture -d 910b -o launches -- python train.py",
    "lint launches -d 910b,950 --sarif findings.sarif",
    "lint -d 910b -- pytest tests",
    "exec --frozen -- python serve.py",
    "sweep gemm -d 910b --shape 4096x4096x4096",
    "sweep launches -d 910b --vary BLOCK_SIZE",
    "explain gemm -d 910b --set BLOCK_M=128,BLOCK_N=256 --run",
    "explain kernels.py:add -d 910b --signature *fp16,*fp16,i32 --largest BLOCK",
    "render gemm -d 910b --shape 512x4096x4096",
    "validate gemm axpy -d 910b",
    "doctor --install",
    "best gemm -d 910b --shape 300x4096x4096 --verify",
    "records list --kernel gemm",
    "records remove --kernel gemm --dry-run",
    "records prune --dry-run",
    "records repair",
    "export --format table -o tuned.py",
    "import records.json",
    "check records.json --junit results.xml",
    "diff old.json new.json",
    "report -o report.html",
    "kernels gemm",
    "new my_kernel",
    "replay cache.json.gz --budget 50",
    "devices 910b",
    "completions bash",
    "run sgemm -d 910b -a a.npy -b b.npy --method fp64 -o c.npy",
    "run hpl-mxp -d 910b --n 512",
    "run lrsvd -d 910b --input matrix.npy --rank 10",
    "run pqsim -d 910b --qasm circuit.qasm --shots 1000",
    "run smc -d 910b --size 4 --temperatures 1000 --steps 2",
];

/// `command` with examples under it and its subcommands. `path` is what a user types after the program's name.
pub fn with_examples(command: Command, path: &str) -> Command {
    let command = command.mut_subcommands(|inner| {
        let path = format!("{path}{} ", inner.get_name());
        with_examples(inner, &path)
    });
    let quoted = |word: &str| if word.contains('*') { format!("'{word}'") } else { word.to_owned() };
    let own = EXAMPLES.iter().filter(|line| format!("{line} ").starts_with(path));
    let lines = own
        .take(5)
        .map(|line| format!("\n  ascend-tune {}", line.split(' ').map(quoted).collect::<Vec<_>>().join(" ")));
    command.after_help(format!("Examples:{}", lines.collect::<String>()))
}

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell that the script is for. Save the script where that shell looks for completions
    shell: clap_complete::Shell,
}

pub fn completions(args: &CompletionsArgs, mut command: Command, context: &Context) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "ascend-tune", &mut script);
    let script = String::from_utf8_lossy(&script);
    context.emit(&serde_json::json!({ "script": script }), || script.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_example_is_a_valid_command_line() {
        for line in EXAMPLES {
            let words = std::iter::once("ascend-tune").chain(line.split(' '));
            crate::cli::command()
                .try_get_matches_from(words)
                .unwrap_or_else(|error| panic!("{line}: {error}"));
        }
    }

    #[test]
    fn every_command_has_an_example_and_every_flag_a_text() {
        let mut commands = vec![crate::cli::command()];
        while let Some(command) = commands.pop() {
            let name = command.get_name();
            assert!(command.get_after_help().unwrap().to_string().contains("ascend-tune "), "{name}");
            for argument in command.get_arguments() {
                assert!(argument.get_help().is_some(), "{name} {}", argument.get_id());
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
