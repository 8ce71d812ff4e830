//! The `stoptest` binary.

fn main() -> std::process::ExitCode {
    stoptest::main()
}
