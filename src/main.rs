// The extension brings it itself.
#[cfg(not(feature = "extension"))]
#[global_allocator]
static ALLOCATOR: ascend_tune::cli::Allocator = ascend_tune::cli::Allocator;

fn main() -> std::process::ExitCode {
    ascend_tune::cli::main(std::env::args_os()).into()
}
