use std::process::ExitCode;

fn main() -> ExitCode {
    passproof::command_line()
}
