//! Starts the threads that analyse, which would otherwise panic at a limit on tasks.

use std::sync::LazyLock;

pub fn start() -> anyhow::Result<()> {
    static STARTED: LazyLock<Result<(), rayon::ThreadPoolBuildError>> =
        LazyLock::new(|| rayon::ThreadPoolBuilder::new().build_global());
    STARTED.as_ref().copied().map_err(|error| {
        anyhow::anyhow!(
            "cannot start a thread for each CPU: {error}. Raise the limit on tasks (`ulimit -u`, \
             or a container's pids.max), or ask for fewer with RAYON_NUM_THREADS"
        )
    })
}
