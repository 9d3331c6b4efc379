//! The `linesight` command: flags become settings, and each command has a file in `commands`.
//! Only this crate writes to standard error or chooses an exit code.

use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::SUCCESS
}
