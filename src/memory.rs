//! Refuses work that cannot fit in memory, which would otherwise be aborted or killed part way.

use sysinfo::{MemoryRefreshKind, System};
use unhum_core::{Error, Result, StreamFormat};

/// Less than this is not worth asking the system about.
const TRIFLE_BYTES: u64 = 32 << 20;

/// Whether this process could take so much more now.
pub fn fits(bytes: u64) -> bool {
    // The allocator knows the limits on the process, and the system what there is to be had.
    let is_granted = |bytes| {
        let mut trial = Vec::<u8>::new();
        trial.try_reserve_exact(bytes).is_ok() && std::hint::black_box(trial).is_empty()
    };
    bytes <= TRIFLE_BYTES
        || available_bytes().is_none_or(|free| bytes <= free) && bytes.try_into().is_ok_and(is_granted)
}

/// Refuses work on audio of this `format` that needs `bytes`, unless they fit.
pub fn check(bytes: u64, format: StreamFormat) -> Result<()> {
    if fits(bytes) {
        return Ok(());
    }
    let (references, fewer) = match format.references {
        0 | 1 => Default::default(),
        count => (format!(" with {count} references"), " or fewer references (--reference-channel)"),
    };
    Err(Error::Audio(format!(
        "cleaning {} channel{} at {} Hz{references} this way needs about {} MB of memory, which is more than there is to be \
         had; clean fewer channels at a time (--primary-channel), or use a lower rate{fewer}",
        format.primaries,
        if format.primaries == 1 { "" } else { "s" },
        format.rate_hz,
        bytes.div_ceil(1_000_000),
    )))
}

fn available_bytes() -> Option<u64> {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::everything());
    let in_container =
        system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    (system.total_memory() > 0).then(|| (system.available_memory() + system.free_swap()).min(in_container))
}
