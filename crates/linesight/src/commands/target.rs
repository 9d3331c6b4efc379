//! The flags that say what to measure, which `record`, `run` and `stat` share.

use std::ffi::OsString;

use linesight_record::sysfs::CpuList;
use linesight_record::target::{Target, TargetError};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "What to measure")]
pub struct TargetArgs {
    /// Running processes, with the threads and children that they start
    #[arg(short, long, value_name = "PID,...", value_delimiter = ',', value_parser = task_id)]
    pid: Vec<u32>,

    /// Running threads
    #[arg(short, long, value_name = "TID,...", value_delimiter = ',', value_parser = task_id)]
    tid: Vec<u32>,

    /// Everything on all CPUs
    #[arg(short, long)]
    all_cpus: bool,

    /// Only these CPUs, such as 0,2-5. Without -p or -t, everything on them
    #[arg(short = 'C', long, value_name = "CPUS")]
    cpu: Option<CpuList>,

    /// The command to run. Beside -p or -t it only sets how long to measure
    #[arg(trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl TargetArgs {
    pub fn target(self) -> Result<Target, TargetError> {
        Target::new(self.command, self.pid, self.tid, self.all_cpus, self.cpu)
    }
}

fn task_id(text: &str) -> Result<u32, &'static str> {
    let id = text.trim().parse().ok().filter(|&id| id > 0);
    id.ok_or("give ids with commas between them, as `pgrep -d,` prints them")
}
